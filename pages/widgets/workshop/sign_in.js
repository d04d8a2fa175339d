// The form that lets a learner or the host in. Keys travel by POST and never through the address.

import { button, fill, h, icon } from "../../../engine/render/workbench/dom.js";

/** Posts to a route of doors.py, which sets a cookie. The page's websocket carries it only after a reload, which follows unless there is a result. */
export async function knock(door, value = null) {
  let reply;
  try {
    const body = JSON.stringify(value, (_, each) => each?.toWellFormed?.() ?? each);
    reply = await (await fetch(new URL(`../../../../room/${door}`, import.meta.url), { method: "POST", body })).json();
  } catch {
    throw new Error("The server is not answering. Is the workshop still running?");
  }
  if ("error" in reply) throw new Error(reply.error);
  return reply.result ?? location.reload();
}

const field = (label, input, note) => h("label.gc-field", h("b", label), input, note && h("span.gc-muted", note));

export function mount(element) {
  const form = element.appendChild(h("form.gc.gc-sign-in", { method: "post" }));
  const secret = { name: "key", required: true, maxlength: 100, autocomplete: "off", autocapitalize: "characters", spellcheck: "false" };
  const notice = h("p.gc-notice", { role: "alert" });

  function say(tone, words) {
    notice.dataset.tone = tone;
    fill(notice, icon("alert"), h("span", words)).hidden = false;
  }

  /** `send` resolves to true if it has more to ask. */
  function show({ title, about, fields, label, links }, send) {
    const enter = button(".gc-primary", { type: "submit" }, label, icon("right"));
    notice.hidden = true;
    form.onsubmit = async (event) => {
      event.preventDefault();
      enter.disabled = true;
      notice.hidden = true;
      try {
        enter.disabled = !(await send());
      } catch (error) {
        say("failure", error.message);
        enter.disabled = false;
        form.elements.key.focus();
      }
    };
    fill(form, h("h1", title), h("p.gc-muted", about), fields, notice, enter, h("nav", links));
    form.elements.key.focus();
  }

  const otherForm = (label, open) => h("a", { href: "#", onclick: (event) => (event.preventDefault(), open()) }, label);

  function join() {
    const key = h("input.gc-key", { ...secret, placeholder: "XXXX-XXXX" });
    const name = h("input", { name: "name", required: true, maxlength: 60, autocomplete: "name", dir: "auto" });
    let taken = null;
    show({
      title: "Join the workshop", about: "Your host has the code.", label: "Join",
      fields: [field("Join code", key), field("Your name", name, "It is for the host’s board.")],
      links: [otherForm("I have a resume code", resume), h("a", { href: "./host" }, "I am the host")],
    }, async () => {
      if (!(await knock("join", { key: key.value, name: name.value, ask_first: name.value !== taken }))) return false;
      taken = name.value;
      say("origin", "Somebody has joined under that name. If it was you, use your resume code, which the host can give you again. If not, press Join again.");
      return true;
    });
  }

  function resume() {
    const key = h("input.gc-key", { ...secret, placeholder: "XXXX-XXXX-XXXX" });
    show({
      title: "Go on with your work", about: "For another browser, or after Leave.", label: "Resume",
      fields: field("Resume code", key, "It was shown above your list of exercises."),
      links: otherForm("I am new here", join),
    }, () => knock("resume", { key: key.value }));
  }

  function signIn(joined) {
    const key = h("input.gc-key", { ...secret, type: "password" });
    show({
      title: "Host this workshop", about: "This page is for the host.", label: "Open the board",
      fields: field("Host key", key, "It was printed when the workshop started."),
      links: h("a", { href: "./" }, joined ? "Back to your exercises" : "I am a learner"),
    }, () => knock("host", { key: key.value }));
  }

  return { update: ({ host, joined }) => form.firstChild || (host ? signIn(joined) : join()), destroy() {} };
}

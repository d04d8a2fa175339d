// The form that lets a learner or the host in. Keys travel by POST and never through the address.

import { button, fill, h, icon } from "../workbench/dom.js";

/** Posts to a route of doors.py, which sets a cookie. The page's websocket carries it only after a reload. */
export async function knock(door, value = null) {
  let reply;
  try {
    const body = JSON.stringify(value, (_, each) => each?.toWellFormed?.() ?? each);
    reply = await (await fetch(new URL(`../../room/${door}`, import.meta.url), { method: "POST", body })).json();
  } catch {
    throw new Error("The server is not answering. Is the workshop still running?");
  }
  if ("error" in reply) throw new Error(reply.error);
  location.reload();
}

const field = (label, input, note) => h("label.gc-field", h("b", label), input, note && h("span.gc-muted", note));

export function mount(element) {
  const form = element.appendChild(h("form.gc.gc-door", { method: "post" }));
  const secret = { name: "key", required: true, maxlength: 100, autocomplete: "off", autocapitalize: "characters", spellcheck: "false" };
  const refusal = h("p.gc-notice", { role: "alert", "data-tone": "failure", hidden: true });

  function draw({ host, joined }) {
    const key = h("input.gc-key", host ? { ...secret, type: "password" } : { ...secret, placeholder: "XXXX-XXXX" });
    const name = h("input", { name: "name", required: true, maxlength: 60, autocomplete: "name", dir: "auto" });
    const enter = button(".gc-primary", { type: "submit" }, host ? "Open the board" : "Join", icon("right"));
    form.onsubmit = async (event) => {
      event.preventDefault();
      enter.disabled = true;
      refusal.hidden = true;
      try {
        await knock(host ? "host" : "join", { key: key.value, name: name.value });
      } catch (error) {
        fill(refusal, icon("alert"), h("span", error.message)).hidden = false;
        enter.disabled = false;
        key.focus();
      }
    };
    fill(form,
      h("h1", host ? "Host this workshop" : "Join the workshop"),
      h("p.gc-muted", host ? "This page is for the host." : "Your host has the code."),
      host ? field("Host key", key, "It was printed when the workshop started.")
        : [field("Join code", key), field("Your name", name, "Only the host sees it. Your work comes back in this browser.")],
      refusal, enter,
      host ? h("a", { href: "./" }, joined ? "Back to your exercises" : "I am a learner") : h("a", { href: "./host" }, "I am the host"));
    key.focus();
  }

  return { update: (data) => form.firstChild || draw(data), destroy() {} };
}

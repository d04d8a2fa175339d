// The form that lets a learner or the host in. Keys travel by POST and never through the address.

import { button, fill, h, icon } from "../../../engine/render/workbench/dom.js";
import { messageOf } from "../../../engine/render/workbench/host.js";

/** @import { Child } from "../../../engine/render/workbench/dom.js" */
/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @import { SignIn } from "../payloads.js" */

/** @type {(label: string, input: HTMLElement, note?: string) => HTMLElement} */
const field = (label, input, note) => h("label.gc-field", h("b", label), input, note && h("span.gc-muted", note));

/** @type {Mount<SignIn>} */
export function mount(element, host) {
  /** @type {SignIn} */
  let data;
  const focusKey = () => form.querySelector("input")?.focus();
  const form = element.appendChild(h("form.gc.gc-sign-in", { method: "post" }));
  const secret = {
    name: "key",
    required: true,
    maxlength: 100,
    autocomplete: "off",
    autocapitalize: "characters",
    spellcheck: "false",
  };
  const notice = h("p.gc-notice", { role: "alert" });

  /** @type {(tone: string, words: string) => void} */
  function say(tone, words) {
    notice.dataset.tone = tone;
    fill(notice, icon("alert"), h("span", words)).hidden = false;
  }

  /**
   * `send` resolves to a string if it has more to ask.
   * @type {(form: {title: string, about: string, fields: Child, label: string, links: Child}, send: () => Promise<string | null>) => void}
   */
  function show({ title, about, fields, label, links }, send) {
    const enter = button(".gc-primary", { type: "submit" }, label, icon("right"));
    notice.hidden = true;
    form.onsubmit = async (event) => {
      event.preventDefault();
      enter.disabled = true;
      notice.hidden = true;
      try {
        if (await send()) enter.disabled = false;
        else location.reload(); // Only then does the page's websocket carry the new cookie.
      } catch (error) {
        say("failure", messageOf(error));
        enter.disabled = false;
        focusKey();
      }
    };
    fill(form, h("h1", title), h("p.gc-muted", about), fields, notice, enter, h("nav", links));
    focusKey();
  }

  /** @type {(label: string, open: () => void) => HTMLElement} */
  function otherForm(label, open) {
    /** @param {Event} event */
    function onclick(event) {
      event.preventDefault();
      open();
    }
    return h("a", { href: "#", onclick }, label);
  }

  function join() {
    const key = h("input.gc-key", { ...secret, placeholder: "XXXX-XXXX" });
    const name = h("input", { name: "name", required: true, maxlength: 60, autocomplete: "name", dir: "auto" });
    let taken = "";
    show(
      {
        title: "Join the workshop",
        about: "Your host has the code.",
        label: "Join",
        fields: [field("Join code", key), field("Your name", name, "It is for the host’s board.")],
        links: [otherForm("I have a resume code", resume), h("a", { href: "./host" }, "I am the host")],
      },
      async () => {
        const answer = await host.call(data.join, {
          key: key.value,
          name: name.value,
          ask_first: name.value !== taken,
        });
        if (!answer) return null;
        taken = name.value;
        say(
          "origin",
          "Somebody has joined under that name. If it was you, use your resume code, which the host can give you again. If not, press Join again.",
        );
        return answer;
      },
    );
  }

  function resume() {
    const key = h("input.gc-key", { ...secret, placeholder: "XXXX-XXXX-XXXX" });
    show(
      {
        title: "Go on with your work",
        about: "For another browser, or after Leave.",
        label: "Resume",
        fields: field("Resume code", key, "It was shown above your list of exercises."),
        links: otherForm("I am new here", join),
      },
      () => host.call(data.resume, { key: key.value, name: "", ask_first: false }),
    );
  }

  function signIn() {
    const key = h("input.gc-key", { ...secret, type: "password" });
    show(
      {
        title: "Host this workshop",
        about: "This page is for the host.",
        label: "Open the board",
        fields: field("Host key", key, "It was printed when the workshop started."),
        links: h("a", { href: "./" }, data.joined ? "Back to your exercises" : "I am a learner"),
      },
      () => host.call(data.host, { key: key.value, name: "", ask_first: false }),
    );
  }

  return {
    update(next) {
      data = next;
      if (!form.firstChild) (data.for_host ? signIn : join)();
    },
  };
}

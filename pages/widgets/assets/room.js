// A workshop's top bar: who you are, and the socket on which the host's changes arrive.

import { button, fill, h } from "../workbench/dom.js";
import { mount as mountBar } from "./bar.js";
import { showDialog } from "./controls.js";
import { knock } from "./door.js";

const RECONNECT = 2000;
const SPREAD = 1000; // Milliseconds over which a room's tabs rerun, so that they do not all ask at once.

export function confirmThen(parent, title, warning, label, action) {
  const said = h("p", { role: "alert" });
  const proceed = () => action().then(() => dialog.close(), (error) => fill(said, error.message));
  const dialog = showDialog(parent, title, h("p", warning), said, h(".gc-onward", button(".gc-danger", { onclick: proceed }, label)));
}

export function mount(element, rerun) {
  const bar = mountBar(element);
  const who = h(".gc-who");
  let data = null, socket = null, timer = 0;

  function listen() {
    socket = new WebSocket(new URL("../../room/news", import.meta.url).href.replace(/^http/, "ws"));
    socket.onmessage = (event) => setTimeout(() => Number(event.data) !== data.edition && rerun(), Math.random() * SPREAD);
    socket.onclose = () => (timer = setTimeout(listen, RECONNECT));
  }

  function hangUp() {
    clearTimeout(timer);
    if (socket) Object.assign(socket, { onclose: null, onmessage: null }).close();
    socket = null;
  }

  function leave() {
    if (data.host) return knock("leave").catch(() => location.reload());
    confirmThen(who, "Leave the workshop?", "This is for a shared computer. The host keeps your results, but you cannot get back to your work: joining again starts afresh.",
      "Leave for good", () => knock("leave"));
  }

  return {
    update(next) {
      if (data?.name !== next.name) fill(who, next.name && [h("bdi", next.name), button(".gc-quiet", { onclick: leave }, next.host ? "Sign out" : "Leave")]);
      data = next;
      bar.update(data.bar);
      if (!who.isConnected) element.querySelector(".gc-bar").append(who);
      if (!data.name) hangUp();
      else if (!socket) listen();
    },
    destroy: () => (hangUp(), bar.destroy()),
  };
}

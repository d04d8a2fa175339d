import { go } from "./host.js";

const MAX_BYTES = 20 << 20; // As in inbox.py. A browser that is refused in mid-upload reports only a broken connection.
const PARTING_BYTES = 60_000; // Browsers carry no more than this, in all, past the closing of a tab.
const RENEWAL = { tries: 100, pause: 100 };

async function send(id, verb, body, keepalive) {
  try {
    const address = new URL(`../../../../inbox/${id}?do=${verb}`, import.meta.url);
    return await (await fetch(address, { method: "POST", body, keepalive })).json();
  } catch {
    throw new Error("The server is not answering. Is gradclinic still running?");
  }
}

/** A restarted server knows no inbox until it has drawn the page again, and Streamlit does not ask it to. */
async function renewed(current, old) {
  go(location.href, { replace: true });
  for (let i = 0; i < RENEWAL.tries && current() === old; i++) await new Promise((done) => setTimeout(done, RENEWAL.pause));
  return current() !== old;
}

/** A file that the user chose, read now: one that cannot be read would otherwise look like a fault of the server. */
export async function contents(file) {
  if (file.size > MAX_BYTES) throw new Error(`${file.name} is larger than the limit of ${MAX_BYTES >> 20} MB.${file.name.endsWith(".ipynb") ? " Clear its outputs." : ""}`);
  try {
    return new Blob([await file.arrayBuffer()]);
  } catch {
    throw new Error(`${file.name} could not be read. It may be a folder, or have been moved or changed.`);
  }
}

const encoded = (value) => (value instanceof Blob ? value : new Blob([JSON.stringify(value, (_, each) => each?.toWellFormed?.() ?? each)]));

/** Whether a message is small enough to be sent while the tab closes. */
export const canPart = (value) => encoded(value).size < PARTING_BYTES;

/**
 * Sends a Blob, or anything else as JSON, to a handler of inbox.py. Rejects with a sentence for the user.
 * `inbox` is its id or, so that the message can outlast a restart, a function that gives the latest id.
 * A `parting` message is still sent if the tab closes.
 */
export async function post(inbox, verb, value = null, { parting = false } = {}) {
  const current = typeof inbox === "function" ? inbox : () => inbox;
  const body = encoded(value);
  if (body.size > MAX_BYTES) throw new Error(`That is larger than the limit of ${MAX_BYTES >> 20} MB.`);
  const id = current();
  let reply = await send(id, verb, body, parting && canPart(body));
  if (reply.stale && await renewed(current, id)) reply = await send(current(), verb, body);
  if ("error" in reply) throw new Error(reply.error);
  return reply.result;
}

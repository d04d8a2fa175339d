import { go } from "./host.js";

const KEEPALIVE_BYTES = 60_000; // Browsers refuse to carry more past the closing of a tab.
const RENEWAL = { tries: 100, pause: 100 };

async function send(id, verb, body) {
  try {
    const address = new URL(`../../inbox/${id}?do=${verb}`, import.meta.url);
    return await (await fetch(address, { method: "POST", body, keepalive: body.size < KEEPALIVE_BYTES })).json();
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

/**
 * Sends a file, or anything else as JSON, to a handler of inbox.py. Rejects with a sentence for the user.
 * `inbox` is its id or, so that the message can outlast a restart, a function that gives the latest id.
 */
export async function post(inbox, verb, value = null) {
  const current = typeof inbox === "function" ? inbox : () => inbox;
  const body = value instanceof Blob ? value : new Blob([JSON.stringify(value, (_, each) => each?.toWellFormed?.() ?? each)]);
  const id = current();
  let reply = await send(id, verb, body);
  if (reply.stale && await renewed(current, id)) reply = await send(current(), verb, body);
  if ("error" in reply) throw new Error(reply.error);
  return reply.result;
}

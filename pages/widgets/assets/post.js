const KEEPALIVE_BYTES = 60_000; // Browsers refuse to carry more past the closing of a tab.

/** Sends a file, or anything else as JSON, to a handler of inbox.py. Rejects with a sentence for the user. */
export async function post(inbox, verb, value = null) {
  const body = value instanceof Blob ? value : new Blob([JSON.stringify(value, (_, each) => each?.toWellFormed?.() ?? each)]);
  let reply;
  try {
    const address = new URL(`../../inbox/${inbox}?do=${verb}`, import.meta.url);
    reply = await (await fetch(address, { method: "POST", body, keepalive: body.size < KEEPALIVE_BYTES })).json();
  } catch {
    throw new Error("The server is not answering. Is gradclinic still running?");
  }
  if ("error" in reply) throw new Error(reply.error);
  return reply.result;
}

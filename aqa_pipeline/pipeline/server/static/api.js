// Talking to the server.

import { byId } from "./dom.js";

let pending = 0;
let lastSave = Promise.resolve();

export const url = (path, about = {}) => `${path}?${new URLSearchParams(about)}`;

export const get = (path, about) => request(url(path, about));

export function post(path, about) {
  return request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(about) });
}

/** Run `save` once all earlier saves have ended, so that they reach the files in the order they were made. */
export function inTurn(save) {
  pending += 1;
  showSaving("Saving…", "busy");
  const result = lastSave.then(save).finally(() => (pending -= 1));
  lastSave = result.then(
    () => pending || showSaving("Saved", "saved"),
    () => showSaving("Not saved", "failed"),
  );
  return result;
}

addEventListener("beforeunload", (event) => pending && event.preventDefault());

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server does not answer. Start it again: aqa-pipeline review serve");
  });
  const reply = await response.json().catch(() => ({ error: "The server failed; its terminal says why." }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

function showSaving(text, state) {
  Object.assign(byId("saving"), { textContent: text, className: state });
}

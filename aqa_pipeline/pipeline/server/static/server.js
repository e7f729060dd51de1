// Talking to the server. Every change goes through one queue, so it reaches the files in the order it was made.

import { mended, redraw, report, state } from "./state.js";

const RETRY_MS = 1000;

/** The server did not answer, so a change may or may not have been made. */
export class Unreachable extends Error {}

export const url = (path, about = {}) => `${path}?${new URLSearchParams(about)}`;

export const get = async (path, about) => (await request(url(path, about))).json();

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

export async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    report("server", "The server does not answer. Start it again with: aqa-pipeline review serve");
    throw new Unreachable("The server does not answer.");
  });
  mended("server");
  if (response.ok) return response;
  const { error, ...details } = await response.json().catch(() => ({ error: "The server failed; its terminal says why." }));
  throw Object.assign(new Error(error), details);
}

/** Why a picture or a video did not load. */
export const whyNot = (src) => request(src).then(() => "The browser cannot show it.", (error) => error.message);

let sending = false;
let wake = () => {};

/**
 * Queue a save: {path, body, done, failed}. `body()` runs in its turn, and may give nothing to send.
 * While the server is away, a save waits and is sent again. One that is `nowOrNever` fails instead:
 * an undo that took place minutes later would by then have been pressed twice.
 */
export function save(job) {
  state.saves.push(job);
  if (sending) wake();
  else sendAll();
  redraw();
}

async function sendAll() {
  sending = true;
  while (state.saves.length) {
    const [job] = state.saves;
    try {
      job.sent ??= job.body();
      const reply = job.sent && (await post(job.path, job.sent));
      if (reply) end(job, "saved", () => job.done(reply));
      else end(job, state.lastSave, () => {});
    } catch (error) {
      const away = error instanceof Unreachable;
      const lost = away ? state.saves.filter((each) => each.nowOrNever) : [job];
      for (const each of lost) end(each, "failed", () => each.failed(error));
      if (away && state.saves.length) await new Promise((resolve) => setTimeout((wake = resolve), RETRY_MS));
    }
  }
  sending = false;
}

function end(job, outcome, tell) {
  state.saves = state.saves.filter((each) => each !== job);
  state.lastSave = outcome;
  tell();
  redraw();
}

addEventListener("beforeunload", (event) => state.saves.length && event.preventDefault());

// What the screens of one clip and of a pair share: the videos, her answer so far, and answers to choose between.

import { video } from "./media.js";
import { action, Badge, Button, classes, Holder, html, joined } from "./widgets.js";

export const ClipHeading = (clip, ...more) =>
  html`<div class="heading"><h1>${clip.id}</h1><span>${joined(clip.apparatus, clip.video, clip.time)}</span>${more}</div>`;

export function ClipVideo(review, src) {
  const { element, status, why } = video(src);
  const start = () => {
    Object.assign(element, { playbackRate: review.speed, ...(element.currentTime > 0 && { currentTime: 0 }) });
    element.play().catch(() => {}); // leaving the clip interrupts it
  };
  return html`<div class=${classes({ screen: true, loading: status === "loading" })}>
    ${status === "failed"
      ? html`<div class="failure"><p>${why}</p><${Button} label="Try again" run=${() => review.again()} /></div>`
      : html`<${Holder} element=${element} onShown=${start} />`}
  </div>`;
}

export function Notices({ screen }, item) {
  const { state, problem } = item.row;
  if (item.saving) return item.cells.verdict && html`<p class="notice">Your answer: ${item.cells.verdict}</p>`;
  return [
    screen.changed && html`<p class="notice warn">This has just changed elsewhere. It is shown as it is now.</p>`,
    state === "refused" && html`<p class="notice bad">Your answer does not count: ${problem}</p>`,
    state === "clash" && html`<p class="notice warn">You gave different answers on the page and in a sheet. Keep one, or answer anew.</p>`,
    state === "stale" && html`<p class="notice warn">Asked again. Your answer ${item.earlier}.</p>`,
    state === "answered" && html`<p class="notice">Your answer: ${item.answer}</p>`,
  ];
}

export function Note(review, item) {
  const { screen } = review;
  return html`<input key=${item.id} name="note" placeholder="Note" aria-label="Note" autocomplete="off" value=${review.notes.get(item.id) ?? item.note}
    onInput=${action(({ target }) => review.notes.set(item.id, target.value))} onBlur=${action(() => screen.form || review.saveNote())} />`;
}

/** A verdict as both a button and a key. */
export function verdict(review, label, key, cells, { shown = key.toUpperCase(), kind = "" } = {}) {
  const run = (event) => review.answer(event, cells);
  return { keys: [key], run, button: html`<${Button} label=${label} hint=${shown} class="verdict ${kind}" run=${run} />` };
}

/** One of the answers to choose between: an annotator's for the adjudicator, or her own in a clash. */
export function Side(review, side, index, ...details) {
  const label = [html`<div class="label"><kbd>${index + 1}</kbd>${side.name}${side.verdict && html`<${Badge} word=${side.verdict} />`}</div>`];
  label.push(details, side.text && html`<p>${side.text}</p>`, side.note && html`<p class="reason">“${side.note}”</p>`);
  return html`<${Button} class="card side" tabindex="-1" label=${label} run=${(event) => review.answer(event, side.cells)} />`;
}

export function numberKeys(choices, label, choose) {
  const keys = choices.slice(0, 9).map((_, index) => `${index + 1}`);
  const shown = keys.length > 1 ? `1–${keys.length}` : "1";
  return keys.length > 0 && { keys, shown, label, run: (event, key) => choose(event, choices[key - 1]) };
}

export const sideKeys = (review, item) => numberKeys(item.sides, "keep that answer", (event, side) => review.answer(event, side.cells));

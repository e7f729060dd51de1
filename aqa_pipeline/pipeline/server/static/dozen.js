// A dozen sure matches and replays to a screen. She flags those that look wrong, and accepts the rest with one key.

import { opposites } from "./keys.js";
import { picture } from "./media.js";
import { attemptOf, Picture, valuesText } from "./scores.js";
import { redraw } from "./state.js";
import { action, Badge, Button, classes, counted, html, joined } from "./widgets.js";

export const DOZEN = 12;

export function picturesOf(item) {
  if (item.replay_of) return [...item.replay_of.stills, ...item.clips[0].stills];
  return [item.clips[0].stills[1], item.caption_picture, item.proposal?.bare_line].filter(Boolean);
}

const statuses = (item) => picturesOf(item).map((src) => picture(src).status);

/** Whether it is to be looked at alone: she has flagged it, a picture of it is missing, or it has changed. */
const setAside = (review, item) => review.flagged.has(item.id) || statuses(item).includes("failed") || !item.row.glance;

const itemsOf = ({ screen, questions }) => screen.ids.map((id) => questions.item(id)).filter(Boolean);

/** A card below the fold is accepted only once she has scrolled to it. */
const acceptable = (review) => itemsOf(review).filter((item) => !setAside(review, item) && review.screen.seen.get(item.id) === item.fingerprint);

function acceptRest(review, event) {
  const { screen } = review;
  if (itemsOf(review).length < screen.ids.length) return review.again();
  if (!review.counts(event)) return;
  const items = acceptable(review);
  const seconds = review.secondsHere() / items.length;
  for (const item of itemsOf(review)) if (setAside(review, item) && !review.flagged.has(item.id)) review.flag(item.id);
  if (items.length) review.questions.answer(items.map(({ id, fingerprint }) => ({ id, fingerprint, cells: { verdict: "accept" }, seconds })));
  review.goOn(screen.ids[0]);
}

export function dozenKeys(review) {
  const { screen } = review;
  const move = (by) => {
    if (screen.ids[screen.cursor + by]) screen.cursor += by;
    document.querySelectorAll(".glance")[screen.cursor]?.scrollIntoView({ block: "nearest" });
  };
  const columns = () => getComputedStyle(document.querySelector(".cards")).gridTemplateColumns.split(" ").length;
  return [
    { keys: ["a"], run: (event) => acceptRest(review, event) },
    opposites(["ArrowLeft", "ArrowRight"], "← ↑ ↓ →", "move", move),
    opposites(["ArrowUp", "ArrowDown"], null, null, (way) => move(way * columns())),
    { keys: ["x", " "], label: "flag", run: () => review.flag(screen.ids[screen.cursor]) },
    { keys: ["Enter"], shown: "Enter", label: "watch it", run: () => review.show(screen.ids[screen.cursor]) },
  ];
}

export function DozenScreen(review) {
  const { screen } = review;
  const items = itemsOf(review);
  const loaded = items.length === screen.ids.length && !items.flatMap(statuses).includes("loading");
  review.watch(loaded);
  const notice = (cards) => {
    if (!cards || !loaded) return;
    // What changes after she has looked stays unseen, and so is not accepted.
    const { top, bottom } = cards.getBoundingClientRect();
    const fresh = items.filter((item, index) => {
      const card = cards.children[index]?.getBoundingClientRect();
      return !screen.seen.has(item.id) && card && card.top >= top - 8 && card.bottom <= bottom + 8;
    });
    for (const item of fresh) screen.seen.set(item.id, item.fingerprint);
    if (fresh.length) redraw();
  };
  const aside = items.filter((item) => setAside(review, item)).length;
  const count = acceptable(review).length;
  const unseen = loaded && items.length - aside - count;
  return html`<div class="dozen">
    <div class="heading">
      <h1>${counted(screen.ids.length, "clip")} at a glance</h1>
      <span>${joined("Click any that looks wrong, to watch it next", aside && `${aside} flagged`, unseen && `${unseen} below`)}</span>
      <${Button} label="Find a clip" hint="S" class="find" run=${() => review.find()} />
      <${Button} label=${!loaded ? "Loading…" : count ? `Accept ${count}` : "Go on"} hint="A" class="verdict accept" run=${(event) => acceptRest(review, event)} />
    </div>
    <div class="cards" ref=${(node) => queueMicrotask(() => notice(node))} onScroll=${redraw}>${items.map((item, index) => Card(review, item, index))}</div>
  </div>`;
}

function Card(review, item, index) {
  const { screen } = review;
  const { proposal: score, replay_of: routine, clips: [clip] } = item;
  const flagged = setAside(review, item);
  const flag = action(() => ((screen.cursor = index), review.flag(item.id)));
  const cell = (kind, src, alt) => html`<div class=${kind}>${src && Picture(src, alt)}</div>`;
  const stills = (of, alt) => html`<div class="stills">${of.stills.map((src) => cell("", src, alt))}</div>`;
  return html`<div key=${item.id} class=${classes({ glance: true, replayed: routine, flagged, current: index === screen.cursor })} data-id=${item.id}
    role="checkbox" aria-checked=${flagged} title=${item.id} onClick=${flag}>
    <p>
      ${routine && html`<${Badge} word="replay" />`}
      <strong>${routine ? item.athlete : score?.athlete}</strong>
      <span>${routine ? `the routine, then its replay ${Math.round(clip.start - routine.start)} s later` : score && joined(score.apparatus, attemptOf(score), score.code)}</span>
      ${flagged && html`<${Badge} word="flagged" />`}
      <b>${score && valuesText(score)}</b>
    </p>
    ${routine
      ? html`<div class="pictures">${stills(routine, "The routine")}<span>→</span>${stills(clip, "The replay")}</div>`
      : html`<div class="pictures">
          ${cell("still", clip.stills[1], "The clip")}${cell("caption", item.caption_picture, item.caption_text)}
          ${score?.line ? cell("printed", score.bare_line, "The line in the book") : html`<small>in ${score?.source}</small>`}
        </div>`}
  </div>`;
}

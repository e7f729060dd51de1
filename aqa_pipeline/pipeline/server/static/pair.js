// Two clips side by side: which is better?

import { ClipHeading, ClipVideo, Note, Notices, Side, sideKeys, verdict } from "./answers.js";
import { html } from "./widgets.js";

const verdicts = (review) => [
  verdict(review, "Left is better", "ArrowLeft", { verdict: "left" }, { shown: "←", kind: "correct" }),
  verdict(review, "Too close to call", "t", { verdict: "tie" }),
  verdict(review, "Cannot be judged", "r", { verdict: "reject" }, { kind: "reject" }),
  verdict(review, "Right is better", "ArrowRight", { verdict: "right" }, { shown: "→", kind: "correct" }),
];

export const pairKeys = (review, item) => [...verdicts(review), sideKeys(review, item)];

export function PairScreen(review, item) {
  // An answer stands under the video that it prefers, or else between them.
  const column = (side) => (["left", "right"].includes(side.verdict) ? side.verdict : "neither");
  const under = (place) => html`<div class="sides ${place}">${item.sides.map((side, index) => column(side) === place && Side(review, side, index))}</div>`;
  return html`<div class="pair">
    <div class="both">${item.clips.map((clip) => ClipHeading(clip))}${item.clips.map((clip) => ClipVideo(review, clip.src))}</div>
    ${Notices(review, item)}
    <div class="columns" hidden=${!item.sides.length}>${["left", "neither", "right"].map(under)}</div>
    <div class="actions">${verdicts(review).map(({ button }) => button)}${Note(review, item)}</div>
  </div>`;
}

// Two clips side by side: which is better?

import { button, clipPlayer, el } from "./dom.js";
import { clipHeading, clipUrl, sideChoices } from "./match.js";
import { notices } from "./queue.js";

export function pairView(item, desk) {
  const say = (verdict) => () => desk.answer(verdict);
  const sides = item.sides && sideChoices(item, desk);
  desk.bind([
    { keys: ["ArrowLeft"], shown: "←", label: "left is better", run: say("left") },
    { keys: ["ArrowRight"], shown: "→", label: "right is better", run: say("right") },
    { keys: ["t"], label: "too close to call", run: say("tie") },
    { keys: ["r"], label: "cannot be judged", run: say("reject") },
    sides?.binding,
  ]);
  return el(
    ".pair",
    el(".both", item.pair.map((clip) => el("", clipHeading(clip), clipPlayer(clipUrl(item, clip))))),
    notices(item),
    sides?.rows,
    el(
      ".actions",
      button("Left is better", "←", say("left"), "correct"),
      button("Too close to call", "T", say("tie")),
      button("Right is better", "→", say("right"), "correct"),
      desk.note,
    ),
  );
}

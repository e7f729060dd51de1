// Clips and pictures, loaded before they are needed. Each is {element, status: "loading" | "ready" | "failed", why}.

import { whyNot } from "./server.js";
import { redraw } from "./state.js";

const MOST_KEPT = { video: 10, img: 300 };
const kept = { video: new Map(), img: new Map() };

export const picture = (src) => loaded("img", src);

export const video = (src) => loaded("video", src);

/** What has failed is loaded again when it is next asked for. */
export function forgetFailures() {
  for (const all of Object.values(kept)) for (const [src, { status }] of all) if (status === "failed") all.delete(src);
}

function loaded(tag, src) {
  const all = kept[tag];
  const media = all.get(src) ?? load(tag, src);
  all.delete(src);
  all.set(src, media);
  if (all.size > MOST_KEPT[tag]) all.delete(all.keys().next().value);
  return media;
}

function load(tag, src) {
  const element = document.createElement(tag);
  const media = { element, status: "loading" };
  media.ended = new Promise((resolve) => {
    const end = (outcome) => (Object.assign(media, outcome), resolve(), redraw());
    element.onload = element.onloadeddata = () => end({ status: "ready" });
    element.onerror = async () => end({ status: "failed", why: await whyNot(src) });
  });
  if (tag === "video") {
    Object.assign(element, { controls: true, muted: true, loop: true, preload: "auto", tabIndex: -1 });
    element.onfocus = () => element.blur(); // or it would take the page's keys for itself
  }
  element.src = src;
  return media;
}

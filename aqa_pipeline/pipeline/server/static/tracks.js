// The timeline's two tracks: the whole video, and a close-up around the playhead.

import { url } from "./api.js";
import { clock } from "./clip_edits.js";
import { el, fill } from "./dom.js";

const TICK_SECONDS = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600];

export class Tracks {
  constructor(video, duration, seek) {
    Object.assign(this, { video, duration, start: 0, span: Math.min(120, duration), drawn: 0 });
    this.whole = this.track("whole", (share) => seek(share * duration));
    this.close = this.track("close", (share) => seek(this.start + share * this.span));
    this.node = el(".tracks", this.close.node, this.whole.node);
  }

  track(kind, seekShare) {
    const track = { stills: el(".stills"), clips: el(".clips"), marking: el(".marking"), head: el(".head") };
    const node = el(`.track.${kind}`, Object.values(track));
    node.onpointerdown = node.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      node.setPointerCapture(event.pointerId);
      const { left, width } = node.getBoundingClientRect();
      seekShare(Math.max(0, Math.min(1, (event.clientX - left) / width)));
    };
    return { ...track, node };
  }

  zoom(factor, time) {
    this.span = Math.min(this.duration, Math.max(10, this.span * factor));
    this.centreOn(time);
  }

  centreOn(time) {
    this.start = Math.max(0, Math.min(time - this.span / 2, this.duration - this.span));
    this.drawClips(this.rows, this.selected);
    this.drawStills();
  }

  drawClips(rows, selected) {
    Object.assign(this, { rows, selected });
    const block = (row, start, span, label) => {
      const node = el(`.clip.${row.clip.kind}.${row === selected ? "selected" : ""}`, label);
      return place(node, row.clip.start, row.clip.end, start, span);
    };
    const near = rows.filter(({ clip }) => clip.end > this.start && clip.start < this.start + this.span);
    const label = ({ clip }) => [clip.apparatus, clip.athlete, clip.kind].filter(Boolean).join(" · ");
    fill(this.close.clips, near.map((row) => block(row, this.start, this.span, label(row))));
    const window = place(el(".window"), this.start, this.start + this.span, 0, this.duration);
    fill(this.whole.clips, window, rows.map((row) => block(row, 0, this.duration)));
  }

  drawTime(time, mark) {
    if (!this.drawn || time < this.start || time > this.start + this.span) this.centreOn(time);
    for (const [track, start, span] of [[this.close, this.start, this.span], [this.whole, 0, this.duration]]) {
      place(track.head, time, time, start, span);
      track.marking.hidden = mark === null;
      if (mark !== null) place(track.marking, Math.min(mark, time), Math.max(mark, time), start, span);
    }
  }

  /** Pictures are fetched one at a time, so that they never hold up the video. */
  async drawStills() {
    const drawn = (this.drawn += 1);
    const step = TICK_SECONDS.find((tick) => this.span / tick <= 12) ?? TICK_SECONDS.at(-1);
    const stills = [];
    for (let time = Math.floor(this.start / step) * step; time < this.start + this.span; time += step) {
      stills.push([time, place(el(".still", el("span", clock(time))), time, time + step, this.start, this.span)]);
    }
    fill(this.close.stills, stills.map(([, node]) => node));
    await new Promise((resolve) => setTimeout(resolve, 250));
    for (const [time, node] of stills) {
      if (drawn !== this.drawn || !this.node.isConnected) return;
      const image = el("img", { src: url("/media/still", { video: this.video, number: time }), alt: "", draggable: false });
      await image.decode().then(() => node.prepend(image), () => {});
    }
  }
}

function place(node, from, to, start, span) {
  Object.assign(node.style, { left: `${((from - start) / span) * 100}%`, width: `${((to - from) / span) * 100}%` });
  return node;
}

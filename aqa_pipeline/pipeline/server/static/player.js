// Plays a video of any length and codec, as short pieces that the server converts when they are asked for.
// Its place is a frame's number, so what is marked is a frame and not a time between two.

import { url, whyNot } from "./server.js";
import { mended, redraw, report } from "./state.js";

const SLACK_SECONDS = 0.001; // as when a clip is read: times are written to the millisecond
const INTO_FRAME_SECONDS = 0.002; // so that rounding cannot show the frame before
const MOST_SEEKS = 4;

export class Player {
  frame = 0;
  playing = false;
  speed = 1;
  element = null; // the piece on screen
  settled = false; // whether it shows `frame`
  #pieces = new Map();
  #turn = 0;

  /** `times` has each frame's time in seconds. */
  constructor(video, times, { duration, piece_frames }, onMove) {
    Object.assign(this, { video, times, duration, pieceFrames: piece_frames, onMove });
  }

  get time() {
    return this.times[this.frame];
  }

  /** The end of a clip whose last frame is this one. */
  get endTime() {
    return this.times[this.frame + 1] ?? this.duration;
  }

  /** The first frame of a clip that starts at `time`. */
  frameFrom(time) {
    let [low, high] = [0, this.times.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.times[middle] < time - SLACK_SECONDS) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  frameNear(time) {
    const next = Math.min(this.frameFrom(time), this.times.length - 1);
    return time - this.times[next - 1] < this.times[next] - time ? next - 1 : next;
  }

  move(seconds) {
    const frame = this.frameNear(this.time + seconds);
    this.seek(frame === this.frame ? frame + Math.sign(seconds) : frame);
  }

  step(frames) {
    this.playing = false;
    this.seek(this.frame + frames);
  }

  toggle() {
    this.playing = !this.playing;
    this.seek(this.frame);
  }

  changeSpeed() {
    this.speed = { 1: 2, 2: 4, 4: 0.5 }[this.speed] ?? 1;
    this.seek(this.frame);
  }

  close() {
    this.#turn += 1;
    this.element?.pause();
  }

  async seek(frame) {
    this.close();
    this.frame = Math.max(0, Math.min(frame, this.times.length - 1));
    this.playing &&= this.frame < this.times.length - 1;
    this.settled = false;
    this.onMove();
    const [turn, number] = [this.#turn, Math.floor(this.frame / this.pieceFrames)];
    // While a person drags or holds a key, pieces that they only pass over are not converted.
    if (!this.#pieces.has(number)) await new Promise((resolve) => setTimeout(resolve, 120));
    const piece = turn === this.#turn && (await this.#piece(number));
    if (!piece || turn !== this.#turn) return;
    const offset = this.times[number * this.pieceFrames];
    await this.#show(piece, this.time - offset, turn);
    if (turn !== this.#turn) return;
    this.settled = true;
    redraw();
    if (this.playing) this.#play(piece, number, offset);
    for (const kept of this.#pieces.keys()) if (Math.abs(kept - number) > 3) this.#pieces.delete(kept);
    for (const ahead of this.playing ? [1, 2] : [1]) {
      if (turn === this.#turn && (number + ahead) * this.pieceFrames < this.times.length) await this.#piece(number + ahead);
    }
  }

  /** A browser may report a seek as done and go on showing the frame before, so it is asked which one it has painted. */
  async #show(piece, time, turn) {
    const isPainted = () => Math.abs(piece.paintedTime - time) < INTO_FRAME_SECONDS;
    for (let tries = 1; tries <= MOST_SEEKS && turn === this.#turn; tries += 1) {
      const currentTime = time + INTO_FRAME_SECONDS * (1 + tries / MOST_SEEKS); // a seek to the same time is skipped
      await new Promise((onseeked) => Object.assign(piece, { onseeked, currentTime, playbackRate: this.speed }));
      if (turn !== this.#turn) return;
      this.element = piece;
      redraw();
      if (this.playing) return;
      for (let waits = 0; waits < 15 && !isPainted(); waits += 1) await new Promise(requestAnimationFrame);
      if (isPainted()) return;
    }
  }

  #play(piece, number, offset) {
    const turn = this.#turn;
    const follow = (_, { mediaTime }) => {
      if (turn !== this.#turn) return;
      this.frame = Math.max(this.frame, this.frameNear(offset + mediaTime));
      this.onMove();
      piece.requestVideoFrameCallback(follow);
    };
    piece.requestVideoFrameCallback(follow);
    piece.onended = () => turn === this.#turn && this.seek((number + 1) * this.pieceFrames);
    piece.play().catch(() => {}); // the next seek may interrupt it
  }

  #piece(number) {
    if (!this.#pieces.has(number)) {
      const src = url("/media/piece", { video: this.video, number });
      const piece = Object.assign(document.createElement("video"), { src, muted: true, preload: "auto" });
      const note = (_, { mediaTime }) => ((piece.paintedTime = mediaTime), piece.requestVideoFrameCallback(note));
      piece.requestVideoFrameCallback(note);
      const loaded = new Promise((resolve) => {
        piece.onloadeddata = () => (mended("video"), resolve(piece));
        piece.onerror = async () => {
          this.#pieces.delete(number);
          resolve(null);
          report("video", `This part of the video cannot be played. ${await whyNot(src)}`);
        };
      });
      this.#pieces.set(number, loaded);
    }
    return this.#pieces.get(number);
  }
}

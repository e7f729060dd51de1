// Plays a video of any length and codec, as short pieces that the server converts when they are asked for.

import { url } from "./api.js";
import { el, showAlert } from "./dom.js";

export class Player {
  constructor(video, { duration, fps, piece_seconds }, onTime) {
    Object.assign(this, { video, duration, fps, pieceSeconds: piece_seconds, onTime });
    Object.assign(this, { time: 0, playing: false, speed: 1, pieces: new Map(), shown: null });
    this.node = el(".screen.loading", { onclick: () => this.toggle() });
    this.lastPiece = Math.max(0, Math.floor((duration - 1 / fps) / piece_seconds));
    this.follow();
  }

  close() {
    cancelAnimationFrame(this.frame);
    clearTimeout(this.settling);
    this.shown?.pause();
  }

  seek(time) {
    this.time = Math.max(0, Math.min(time, this.duration));
    this.shown?.pause();
    this.seeking = true;
    this.onTime();
    clearTimeout(this.settling);
    // While a person drags or holds a key, pieces that they only pass over are not converted.
    if (this.pieces.has(this.pieceNumber())) this.showPiece();
    else this.settling = setTimeout(() => this.showPiece(), 120);
  }

  toggle() {
    this.playing = !this.playing;
    this.seek(this.time);
  }

  changeSpeed() {
    this.speed = { 1: 2, 2: 4, 4: 0.5 }[this.speed] ?? 1;
    this.seek(this.time);
  }

  pieceNumber() {
    return Math.min(Math.floor(this.time / this.pieceSeconds), this.lastPiece);
  }

  async showPiece() {
    const [number, time] = [this.pieceNumber(), this.time];
    this.node.classList.add("loading");
    const piece = await this.piece(number);
    if (time !== this.time) return;
    this.node.classList.remove("loading");
    if (!piece) return;
    if (piece !== this.shown) this.node.replaceChildren(piece);
    Object.assign(this, { shown: piece, offset: number * this.pieceSeconds, seeking: false });
    // The small step lands inside the frame, where rounding cannot pick the one before.
    Object.assign(piece, { currentTime: time - this.offset + 0.002, playbackRate: this.speed });
    if (this.playing && time < this.duration) piece.play().catch(() => {}); // the next seek may interrupt it
    for (const kept of this.pieces.keys()) if (Math.abs(kept - number) > 3) this.pieces.delete(kept);
    if (number < this.lastPiece) await this.piece(number + 1);
    if (number + 1 < this.lastPiece && this.playing) this.piece(number + 2);
  }

  piece(number) {
    if (!this.pieces.has(number)) {
      const src = url("/media/piece", { video: this.video, number });
      const piece = el("video", { src, muted: true, preload: "auto" });
      piece.onended = () => piece === this.shown && this.playing && this.playOn(number);
      const loaded = new Promise((resolve) => {
        piece.onloadeddata = () => resolve(piece);
        piece.onerror = async () => {
          resolve(null);
          this.pieces.delete(number);
          const reply = await fetch(src).then((response) => response.json()).catch(() => ({}));
          showAlert(reply.error ?? "This part of the video cannot be played.");
        };
      });
      this.pieces.set(number, loaded);
    }
    return this.pieces.get(number);
  }

  playOn(number) {
    this.playing = number < this.lastPiece;
    this.seek((number + 1) * this.pieceSeconds);
  }

  follow() {
    if (this.playing && this.shown && !this.seeking) {
      this.time = Math.min(this.offset + this.shown.currentTime, this.duration);
      this.onTime();
    }
    this.frame = requestAnimationFrame(() => this.follow());
  }
}

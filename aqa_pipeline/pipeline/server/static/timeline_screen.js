// Draws the timeline: the list of clips, the video, the selected clip's fields, and the two tracks.

import { isUnconfirmed } from "./clip_edits.js";
import { url } from "./server.js";
import { address, redraw, state } from "./state.js";
import { action, Button, classes, clock, Field, Holder, html, joined, Row, Rows } from "./widgets.js";

export const KINDS = ["routine", "replay", "warm-up", "training"];

const TICK_SECONDS = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600];

export function TimelineScreen(timeline) {
  const { player, video } = timeline;
  const open = ({ target }) => (target.blur(), (location.hash = address("timeline", target.value)));
  const videos = html`<select aria-label="Video" value=${video} onChange=${open}>
    ${state.project.videos.map((path) => html`<option value=${path}>${path}</option>`)}
  </select>`;
  if (!player) return html`<div class="timeline"><div class="watch"><div class="heading">${videos}</div></div></div>`;
  const speed = player.speed !== 1 && `${player.speed}×`;
  return html`<div class="timeline">
    <div class="watch">
      <div class="heading">${videos}<span class="clock">${joined(`${clock(player.time, 3)} / ${clock(player.duration)}`, speed)}</span></div>
      <div class=${classes({ screen: true, loading: !player.settled })} onClick=${action(() => player.toggle())}>
        <${Holder} element=${player.element} />
      </div>
      ${Tools(timeline)}
    </div>
    ${ClipList(timeline)}
    <div class="panel">${ClipFields(timeline)}<a class="card onward" href="#">Go on to the review</a></div>
    <div class="tracks">${Track(timeline, "close", timeline.closeUp)}${Track(timeline, "whole", { start: 0, span: player.duration })}</div>
  </div>`;
}

function Tools(timeline) {
  const tool = (label, hint, run, usable = true) => html`<${Button} label=${label} hint=${hint} run=${run} disabled=${!usable} />`;
  const selected = Boolean(timeline.selected);
  return html`<div class="tools">
    ${tool("Mark in", "I", () => timeline.markIn())}
    ${tool("Mark out", "O", () => timeline.markOut(), timeline.draft)}
    ${tool("Start here", "[", () => timeline.moveEdge("start"), selected)}
    ${tool("End here", "]", () => timeline.moveEdge("end"), selected)}
    ${tool("Split", "S", () => timeline.split(), selected)}
    ${tool("Join next", "J", () => timeline.join(), selected)}
    ${tool("Delete", "X", () => timeline.remove(), selected)}
    ${tool("Undo", "U", () => timeline.undo(), timeline.history.length || timeline.draft)}
  </div>`;
}

function ClipList(timeline) {
  const { rows, selected, list } = timeline;
  const draw = (row) => {
    const { clip_id, start, end, apparatus, athlete, kind } = row.clip;
    return html`<${Row} key=${clip_id} title="${clock(start)} · ${(end - start).toFixed(1)} s" word=${kind} current=${row === selected}
      detail=${joined(apparatus || "no apparatus", athlete + (isUnconfirmed(row) ? "?" : ""))} run=${() => timeline.goTo(row)} />`;
  };
  const tooLong = rows.filter(({ clip }) => clip.end > list.duration + 0.05);
  const unreadable = list.clips.filter((row) => row.problem);
  return html`<aside class="listed">
    <div class="notices">
      ${list.read_only && html`<p class="notice warn">${list.read_only}</p>`}
      ${unreadable.map((row) => html`<p class="notice bad">${row.problem} (The row is kept as it is.)</p>`)}
      ${tooLong.map(({ clip }) => html`<p class="notice bad">${clip.clip_id} ends after the video.</p>`)}
    </div>
    <${Rows} rows=${rows} current=${rows.indexOf(selected)} draw=${draw} />
  </aside>`;
}

function ClipFields(timeline) {
  const { draft, selected, typed } = timeline;
  const clip = draft?.cells ?? selected?.clip;
  if (!clip) return html`<div class="card"><p class="reason">Go to a routine's first frame and press I, then to its last and press O.</p></div>`;
  const choices = (column, words, numbered) =>
    html`<div class="chips" role="group" aria-label=${column}>
      ${[...new Set([...words, clip[column]])].filter(Boolean).map((word, index) => {
        const chosen = word === clip[column];
        const run = () => timeline.change(() => ({ [column]: chosen && numbered ? "" : word }));
        return html`<${Button} label=${word} hint=${numbered && index < Math.min(9, words.length) && index + 1} aria-pressed=${chosen} run=${run} />`;
      })}
    </div>`;
  const sorts = [choices("kind", KINDS), choices("apparatus", state.project.apparatus, true)];
  if (draft) return html`<div class="card"><div class="label">New clip from ${clock(draft.start, 3)}. O marks its last frame.</div>${sorts}</div>`;
  const field = (column, shown = clip[column] ?? "") => {
    const key = `${clip.clip_id} ${column}`;
    return html`<${Field} key=${key} label=${column} name=${column} value=${typed.get(key) ?? shown} aria-invalid=${state.problems.has(key)}
      type=${(text) => typed.set(key, text)} onBlur=${() => timeline.enter(clip.clip_id, column)} />`;
  };
  return html`<div class="card">
    <div class="label">${clip.clip_id}</div>
    ${sorts}
    <div class="fields">${["start", "end"].map((edge) => field(edge, clock(clip[edge], 3)))}</div>
    <div class="fields who">${["athlete", "bib", "attempt"].map((column) => field(column))}</div>
    ${isUnconfirmed(selected) && html`<${Button} label="Confirm the name that was read" hint="C" run=${() => timeline.confirmName()} />`}
  </div>`;
}

function Track(timeline, kind, { start, span }) {
  const { player, rows, selected, draft, closeUp } = timeline;
  const close = kind === "close";
  const at = (from, to) => ({ left: `${((from - start) / span) * 100}%`, width: `${((to - from) / span) * 100}%` });
  const seek = ({ buttons, currentTarget: node, pointerId, clientX }) => {
    if (buttons !== 1) return;
    document.activeElement.blur();
    node.setPointerCapture(pointerId);
    const { left, width } = node.getBoundingClientRect();
    player.seek(player.frameNear(start + Math.max(0, Math.min(1, (clientX - left) / width)) * span));
  };
  const block = (row) => {
    const { clip } = row;
    return html`<div class="clip ${clip.kind} ${row === selected ? "selected" : ""}" style=${at(clip.start, clip.end)}
      onPointerDown=${() => (document.activeElement.blur(), timeline.select(row))}>${close && joined(clip.apparatus, clip.athlete, clip.kind)}</div>`;
  };
  return html`<div class="track ${kind}" onPointerDown=${seek} onPointerMove=${seek}>
    <div>${close ? Stills(timeline, at) : html`<div class="window" style=${at(closeUp.start, closeUp.start + closeUp.span)} />`}</div>
    <div>${rows.filter(({ clip }) => clip.end > start && clip.start < start + span).map(block)}</div>
    ${draft && html`<div class="marking" style=${at(Math.min(draft.start, player.time), Math.max(draft.start, player.time))} />`}
    <div class="head" style=${at(player.time, player.time)} />
  </div>`;
}

const fetched = new Set();

/** Pictures are fetched one at a time and after the video, so that they never hold it up. */
function Stills({ video, player, closeUp: { start, span } }, at) {
  const step = TICK_SECONDS.find((tick) => span / tick <= 12) ?? TICK_SECONDS.at(-1);
  const stills = [];
  let mayFetch = player.settled;
  for (let time = Math.floor(start / step) * step; time < start + span; time += step) {
    const src = url("/media/still", { video, seconds: time });
    const arrived = () => (fetched.add(src), redraw());
    const image = (fetched.has(src) || mayFetch) && html`<img src=${src} alt="" draggable=${false} onLoad=${arrived} onError=${arrived} />`;
    mayFetch &&= fetched.has(src);
    stills.push(html`<div key=${src} class="still" style=${at(time, time + step)}>${image}<span>${clock(time)}</span></div>`);
  }
  return stills;
}

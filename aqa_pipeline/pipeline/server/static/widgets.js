// Parts that every view uses. Preact puts text in as text, so nothing from a file can become markup.

import { redraw } from "./state.js";
import htm from "./vendor/htm-3.1.1.js";
import { Component, h, render } from "./vendor/preact-10.29.8.js";

export { render };
export const html = htm.bind(h);

/** An event handler that changes the state. */
export const action = (change) => (event) => (change(event), redraw());

export const classes = (named) => Object.keys(named).filter((name) => named[name]).join(" ");

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function clock(time, decimals = 0) {
  const scale = 10 ** decimals;
  const rounded = Math.floor(time * scale + 1e-6) / scale;
  const two = (part) => String(Math.floor(part)).padStart(2, "0");
  const fraction = (rounded % 1).toFixed(decimals).slice(1);
  return `${Math.floor(rounded / 3600)}:${two((rounded / 60) % 60)}:${two(rounded % 60)}${fraction}`;
}

/** The second click of a double click is not a press: by then the button may be about another clip. */
export function Button({ label, hint, run, ...rest }) {
  const press = action((event) => event.detail < 2 && run(event));
  return html`<button type="button" onClick=${press} ...${rest}>${label}${hint && html`<kbd>${hint}</kbd>`}</button>`;
}

export const Badge = ({ word }) => html`<span class="badge ${word.replace(/\W/g, "")}">${word.replace("_", " ")}</span>`;

export function Field({ label, type, inputRef, ...rest }) {
  const onInput = action((event) => type(event.target.value));
  return html`<label class="field"><span>${label}</span><input autocomplete="off" ref=${inputRef} onInput=${onInput} ...${rest} /></label>`;
}

/** As a `ref`: the input takes the focus when it appears. */
export function focused(input) {
  queueMicrotask(() => (input?.focus(), input?.select()));
}

/** Holds an element that lives longer than a drawing, such as a video that was loaded in advance. */
export function Holder({ element, onShown }) {
  const hold = (node) => {
    if (!node || node.firstChild === (element ?? null)) return;
    node.replaceChildren(...(element ? [element] : []));
    onShown?.();
  };
  return html`<div class="holder" ref=${hold} />`;
}

const ROW_PIXELS = 48; // as in base.css

/** A list of any length, of which only the rows in view are drawn. It scrolls to the `current` index when that changes. */
export class Rows extends Component {
  componentDidMount() {
    this.componentDidUpdate({});
  }

  componentDidUpdate(before) {
    const { current } = this.props;
    if (current === before.current || current < 0) return;
    const { scrollTop, clientHeight } = this.base;
    const [least, most] = [(current + 2) * ROW_PIXELS - clientHeight, (current - 1) * ROW_PIXELS];
    this.base.scrollTop = Math.min(Math.max(scrollTop, least), most);
  }

  render({ rows, draw }, { top = 0 }) {
    const first = Math.max(0, Math.floor(top / ROW_PIXELS) - 4);
    const shown = rows.slice(first, first + Math.ceil(innerHeight / ROW_PIXELS) + 8);
    return html`<div class="rows" onScroll=${(event) => this.setState({ top: event.target.scrollTop })}>
      <div style=${{ height: `${rows.length * ROW_PIXELS}px`, paddingTop: `${first * ROW_PIXELS}px` }}>${shown.map(draw)}</div>
    </div>`;
  }
}

/** Long ids tend to differ at the end. */
const cutInMiddle = (text) => html`<span>${text.slice(0, -8)}</span><span>${text.slice(-8)}</span>`;

export function Row({ title, detail, detailIsId, word, current, run }) {
  return html`<button type="button" tabindex="-1" class=${classes({ row: true, current })} title=${title} onClick=${action(run)}>
    <span class="what"><strong class="cut">${cutInMiddle(title)}</strong><small class=${classes({ cut: detailIsId })}>${detailIsId ? cutInMiddle(detail) : detail}</small></span>${word && html`<${Badge} word=${word} />`}
  </button>`;
}

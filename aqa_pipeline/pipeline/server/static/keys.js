// The keyboard. The open view's `keys()` gives the bindings that hold now: {keys, run, label, shown, repeats, inFields}.

import { redraw, state } from "./state.js";
import { html } from "./widgets.js";

const bindings = () => state.view?.keys().filter(Boolean) ?? [];

export const KeyHints = () =>
  bindings()
    .filter((binding) => binding.label)
    .map(({ keys, shown, label }) => html`<span><kbd>${shown ?? keys[0].toUpperCase()}</kbd>${label}</span>`);

/** One binding for two keys that go opposite ways; `move` gets -1 or 1. */
export function opposites(keys, shown, label, move) {
  return { keys, shown, label, repeats: true, run: (event, key) => move(key === keys[0] ? -1 : 1, event) };
}

/** The key as bindings name it, or null for one of the browser's own shortcuts. */
function keyOf({ key = "", code, altKey, ctrlKey, metaKey, shiftKey }) {
  // Many layouts have the brackets under AltGr or Option. Windows reports AltGr as Ctrl and Alt.
  if (altKey) return !metaKey && /^[^\p{L}\p{N}\s]$/u.test(key) ? key : null;
  const latin = /^\p{L}$/u.test(key) && !/\p{sc=Latin}/u.test(key) && code.startsWith("Key") ? code.slice(3) : key;
  const name = latin.length === 1 ? latin.toLowerCase() : latin;
  if (ctrlKey || metaKey) return name === "z" && !shiftKey ? "u" : null;
  return name;
}

addEventListener("keydown", (event) => {
  const { target } = event;
  const key = keyOf(event);
  const binding = bindings().find(({ keys }) => keys.includes(key));
  if (target.matches("input, select") && !(binding?.inFields && target.closest(".correction"))) {
    if (key === "Escape" || key === "Enter") target.blur();
    return;
  }
  if (!binding || (key === "Enter" && target.matches("a, button"))) return;
  event.preventDefault();
  if (binding.repeats || !event.repeat) binding.run(event, key);
  redraw();
});

// A clicked button would keep the focus, and the next Enter would press it again.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());

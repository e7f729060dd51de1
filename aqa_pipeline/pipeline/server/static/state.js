// The one state that the page is drawn from. Whoever changes it calls `redraw`; nobody else touches the document.

export const state = {
  project: null,
  view: null, // the Review or the Timeline that the address names
  problems: new Map(), // by cause
  saves: [], // those that the server has yet to confirm, oldest first
  lastSave: "", // "saved" or "failed"
};

let draw = () => {};
let due = false;

export function drawWith(drawPage) {
  draw = drawPage;
}

export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => ((due = false), draw()));
}

/** Show a problem until its cause is `mended` or it is dismissed. `remedy` is a button: {label, run}. */
export function report(cause, text, remedy) {
  state.problems.set(cause, { text, remedy });
  redraw();
}

export function mended(cause) {
  if (state.problems.delete(cause)) redraw();
}

// What outlives a reload is kept by project, since all projects are served at one address.
const storageKey = (name) => `${state.project.key}/${name}`;

export const recall = (name, otherwise, storage = localStorage) => JSON.parse(storage.getItem(storageKey(name))) ?? otherwise;

export function remember(name, value, storage = localStorage) {
  try {
    storage.setItem(storageKey(name), JSON.stringify(value));
  } catch {
    // A browser whose storage is full must still save to the server.
  }
}

/** Change the address without opening it anew. */
export function showAddress(...parts) {
  history.replaceState(null, "", address(...parts));
}

export const address = (...parts) => `#${parts.map(encodeURIComponent).join("/")}`;

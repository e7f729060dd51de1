// The keyboard. A binding is {keys, run, label, shown, repeats}; those with a label are listed in the footer.

import { byId, el, fill } from "./dom.js";

let bindings = [];

export function bindKeys(list) {
  bindings = list.filter(Boolean);
  const hint = ({ keys, shown, label }) => el("span", el("kbd", shown ?? keys[0].toUpperCase()), label);
  fill(byId("keys"), bindings.filter((binding) => binding.label).map(hint));
}

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select");
  if (typing && event.key === "Escape") event.target.blur();
  if (typing && event.key !== "Escape") return;
  if (event.key === "Enter" && event.target.matches("a, button")) return;
  const undo = (event.ctrlKey || event.metaKey) && event.key === "z";
  if (!undo && (event.ctrlKey || event.metaKey || event.altKey)) return;
  const key = undo ? "u" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const binding = bindings.find(({ keys }) => keys.includes(key));
  if (!binding) return;
  event.preventDefault();
  // A key held down must not answer clips that nobody has seen.
  if (binding.repeats || !event.repeat) binding.run(key, event);
});

// A clicked button would keep the focus, and the next Enter would press it again.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());

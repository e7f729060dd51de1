// Building the page. Text only ever goes in as text nodes, so nothing from a file can become markup.

/** el("p.note", {title: "..."}, "text", child, [children]); null and false are left out. */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  if (parts[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(parts.shift())) node[name] = value;
  }
  return fill(node, ...parts);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const byId = (id) => document.getElementById(id);

export function button(label, key, onclick, kind = "") {
  return el(`button.${kind}`, { type: "button", onclick }, label, key && el("kbd", key));
}

export function field(label, input) {
  return el("label.field", el("span", label), input);
}

export function showAlert(message) {
  byId("alert").textContent = message ?? "";
  byId("alert").hidden = !message;
}

/** A video that says why, if it cannot be played. */
export function clipPlayer(src) {
  const video = el("video", { src, controls: true, autoplay: true, muted: true, loop: true, tabIndex: -1 });
  const frame = el(".screen.loading", video);
  video.onloadeddata = () => frame.classList.remove("loading");
  video.onfocus = () => video.blur(); // or it would take the page's keys for itself
  video.onerror = async () => {
    const reply = await fetch(src).then((response) => response.json()).catch(() => ({}));
    frame.classList.remove("loading");
    fill(frame, el("p", reply.error ?? "The clip cannot be played."));
  };
  return frame;
}

// Opens the view that the address names, and draws the page around it.

import { KeyHints } from "./keys.js";
import { Review } from "./review.js";
import { get } from "./server.js";
import { address, drawWith, mended, redraw, report, state } from "./state.js";
import { Timeline } from "./timeline.js";
import { Button, html, render } from "./widgets.js";

async function route() {
  const { hash } = location;
  const [name, first, second] = hash.slice(1).split("/").map((part) => new URLSearchParams(`=${part}`).get(""));
  if (name === "review" && state.view?.who === first && second) return state.view.show(second);
  state.view?.close();
  state.view = null;
  try {
    state.project = await get("/api/project");
    if (hash !== location.hash) return;
    state.problems.clear();
    state.lastSave = "";
    if (name === "review") state.view = new Review(first, second);
    if (name === "timeline") state.view = new Timeline(first ?? state.project.videos[0]);
    document.title = `${state.project.name}: ${state.view?.role ?? "review"}`;
    redraw();
    await state.view?.open();
  } catch (error) {
    report("opening", error.message, { label: "Try again", run: () => location.reload() });
  }
  redraw();
}

function Page() {
  const { project, view } = state;
  return html`
    <header>
      <a class="home" href="#"><img src="icon.svg" alt="" /><strong>${project?.name}</strong></a>
      <span id="role">${view?.role}</span>
      <span id="summary">${view?.summary()}</span>
      <${Saving} />
      <nav><a href="#">Switch role</a><a href="#timeline">Timeline</a></nav>
    </header>
    <div id="problems" role="alert">${[...state.problems].map(([cause, problem]) => Problem(cause, problem))}</div>
    <main>${view ? view.draw() : project && !/^#(review|timeline)/.test(location.hash) && html`<${Welcome} />`}</main>
    <footer><${KeyHints} /></footer>
  `;
}

function Saving() {
  const waiting = state.saves.length;
  const stalled = waiting > 0 && state.problems.has("server");
  const word = stalled ? "failed" : waiting ? "busy" : state.lastSave;
  const text = stalled ? `${waiting} waiting to be saved` : { busy: "Saving…", saved: "Saved", failed: "Not saved" }[word];
  return html`<span id="saving" role="status" class=${word}>${text}</span>`;
}

function Problem(cause, { text, remedy }) {
  return html`<div key=${cause}>
    <p>${text}</p>
    ${remedy && html`<${Button} ...${remedy} />`}
    <${Button} label="Dismiss" run=${() => mended(cause)} />
  </div>`;
}

function Welcome() {
  const choice = (href, title, text) => html`<a class="card" href=${href}><h2>${title}</h2><p>${text}</p></a>`;
  const { annotators } = state.project;
  return html`<div class="welcome">
    <h1>Who are you?</h1>
    <div class="choices">
      ${annotators.map((name) => choice(address("review", name), name, "Annotator. You see only your own answers."))}
      ${annotators.length > 1 && choice("#review/adjudicator", "adjudicator", "Decide where the two annotators disagree.")}
      ${choice("#timeline", "timeline", "Mark where each routine starts and ends in a video.")}
    </div>
  </div>`;
}

drawWith(() => render(html`<${Page} />`, document.body));
addEventListener("hashchange", route);
route();

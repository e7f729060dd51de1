// Shows the view that the address names.

import { get } from "./api.js";
import { byId, el, fill, showAlert } from "./dom.js";
import { bindKeys } from "./keys.js";
import { Review } from "./review.js";
import { Timeline } from "./timeline.js";

let view = null;

async function route() {
  view?.close();
  view = null;
  showAlert(null);
  bindKeys([]);
  const project = await get("/api/project");
  const [name, argument] = location.hash.slice(1).split("/").map(decodeURIComponent);
  const role = { review: argument, timeline: "timeline" }[name];
  document.title = `${project.name}: ${role ?? "review"}`;
  fill(byId("project"), project.name);
  fill(byId("role"), role);
  fill(byId("summary"));
  const root = el(`.${role ? name : "welcome"}`);
  fill(document.querySelector("main"), root);
  if (name === "review") view = new Review(root, argument);
  else if (name === "timeline") view = new Timeline(root, project, argument ?? project.videos[0]);
  else fill(root, welcome(project));
  await view?.open();
}

function welcome(project) {
  const choice = (href, title, text) => el("a.card", { href }, el("h2", title), el("p", text));
  const sheet = (name) => choice(`#review/${encodeURIComponent(name)}`, name, "Annotator. You see only your own answers.");
  return [
    el("h1", "Who are you?"),
    el(
      ".choices",
      project.annotators.map(sheet),
      choice("#review/adjudicator", "adjudicator", "Decide where the two annotators disagree."),
      choice("#timeline", "timeline", "Mark where each routine starts and ends in a video."),
    ),
  ];
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showAlert(event.reason.message);
});
addEventListener("hashchange", route);
route();

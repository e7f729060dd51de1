// Correcting a match: choosing a routine from the roster, mending its numbers, or entering a score from the screen.

import { get } from "./api.js";
import { button, el, field, fill } from "./dom.js";
import { isUsable, routine, scoreRow, VALUES } from "./scores.js";

/** The form's `start` is to be called once it is on the page. */
export function correctionForm(item, score, desk) {
  const form = el(".correction");
  const actions = (...buttons) => el(".actions", desk.note, buttons, button("Back", "Esc", desk.cancel));

  function search() {
    const found = el(".options");
    const words = el("input", { type: "search", placeholder: "Name, bib or country", ariaLabel: "Search the roster" });
    let [scores, place, latest] = [[], 0, null];
    const draw = () => {
      const rows = scores.map((each) => scoreRow(each, null, () => mend(each)));
      fill(found, rows.length ? rows : el("p.reason", "Nobody in the book fits."));
      rows[place]?.classList.add("current");
      rows[place]?.scrollIntoView({ block: "nearest" });
    };
    words.oninput = () => {
      const asked = get("/api/roster", { id: item.id, words: words.value }).then((reply) => {
        if (asked === latest) [scores, place] = [reply, 0];
        draw();
      });
      latest = asked;
    };
    words.onkeydown = async (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step && event.key !== "Enter") return;
      event.preventDefault();
      await latest;
      if (!step) return void (scores[place] && mend(scores[place]));
      place = Math.max(0, Math.min(scores.length - 1, place + step));
      draw();
    };
    fill(form, el(".label", "Search the roster"), words, found, actions(button("Not in the book", null, fromScreen)));
    words.focus();
    words.oninput();
  }

  function mend(chosen) {
    const heading = [el(".label", "Correct to"), el("h2", chosen.athlete), el("p.routine", routine(chosen))];
    const warning = !chosen.fits && el("p.notice.warn", "This score is of another apparatus or round than the clip.");
    const cells = (typed) => ({ ...chosen.naming, ...changedValues(chosen, typed) });
    desk.showLines([chosen]);
    enter([heading, warning], chosen, cells, button("Another routine", null, search));
  }

  function fromScreen() {
    const { caption } = item;
    const inputs = ["athlete", "apparatus", "attempt"].map((name) =>
      field(name, el("input", { name, value: item.typed[`correct_${name}`] ?? caption[name] ?? "", autocomplete: "off" })),
    );
    const cells = (typed) => ({
      ...changedValues(caption, typed),
      ...Object.fromEntries(["athlete", "apparatus", "attempt"].map((name) => [`correct_${name}`, typed[name]])),
      correct_source: "broadcast",
    });
    desk.showLines([]);
    enter([el(".label", "Read the score off the screen"), el(".fields.who", inputs)], caption, cells);
  }

  function enter(heading, start, cells, other) {
    const ours = (item.typed.correct_score_id ?? start.score_id) === start.score_id ? item.typed : {};
    const input = (name) => el("input", { name, value: ours[`correct_${name}`] ?? start[name] ?? "", inputMode: "decimal", autocomplete: "off" });
    const sum = el("p.sum");
    const card = el("form.card", heading, el(".fields", Object.entries(VALUES).map(([name, label]) => field(label, input(name)))), sum);
    const typed = () => Object.fromEntries(new FormData(card));
    const save = () => desk.answer("correct", cells(typed()));
    card.oninput = () => showSum(sum, typed());
    card.addEventListener("keydown", (event) => event.key === "Enter" && !event.repeat && save());
    fill(form, card, actions(button("Save", "Enter", save, "accept"), other));
    card.oninput();
    const first = [...card.elements].find((each) => each.name === "athlete" && !each.value) ?? card.elements.d;
    first.focus();
    first.select();
  }

  form.start = () => (!item.has_book ? fromScreen() : score ? mend(score) : search());
  return form;
}

const parse = (text) => (text.trim() ? Number(text.replace(",", ".")) : null);

/** Numbers that differ from the score's; all of them where the score is in doubt, since a person now vouches for each. */
function changedValues(score, typed) {
  const cells = {};
  for (const name of Object.keys(VALUES)) {
    const cleared = !typed[name].trim() && ["penalty", "bonus"].includes(name) && score[name];
    if (parse(typed[name]) !== score[name] || !isUsable(score)) cells[`correct_${name}`] = cleared ? "0" : typed[name];
  }
  return cells;
}

function showSum(node, typed) {
  const [d, e, penalty, bonus, total] = Object.keys(VALUES).map((name) => parse(typed[name]));
  const sum = d + e - Math.abs(penalty) + bonus;
  const known = d !== null && e !== null && !Number.isNaN(sum);
  node.textContent = known ? `D + E − penalty + bonus = ${sum.toFixed(3)}` : "Without D and E the total cannot be checked.";
  node.className = `sum ${!known ? "" : Math.abs(sum - total) < 0.0015 ? "good" : "bad"}`;
}

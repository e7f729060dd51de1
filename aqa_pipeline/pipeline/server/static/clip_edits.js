// Edits of a clip list. Each gives changes {before, after} of whole rows, so that it can be undone
// and carries a person's own columns along. A row is {cells, clip}: its text, and what that means.

import { clock } from "./widgets.js";

const SHARED_BY_HALVES = ["apparatus", "kind", "stage", "day", "discipline", "age_group"];

const seconds = (time) => String(Number(time.toFixed(3)));

export function added(list, start, end, cells) {
  const taken = new Set(list.clips.map((row) => row.cells.clip_id));
  const stem = `${list.id}_${clock(start).replace(":", "h").replace(":", "m")}s`;
  let id = stem;
  for (let count = 2; taken.has(id); count += 1) id = `${stem}_${count}`;
  return [{ before: null, after: { ...cells, clip_id: id, start: seconds(start), end: seconds(end) } }];
}

export const changed = (row, cells) => [{ before: row.cells, after: { ...row.cells, ...cells } }];

export const moved = (row, edge, time) => changed(row, { [edge]: seconds(time) });

/** A name that propose-clips read stands in both columns, until a person corrects or confirms it. */
export const isUnconfirmed = ({ cells }) => Boolean(cells.athlete) && cells.athlete === cells.athlete_as_read;

export const CONFIRMED = { athlete_as_read: "" };

export const deleted = (row) => [{ before: row.cells, after: null }];

/** The second half gets no athlete: a typed name outranks what is read, and it may be another's routine. */
export function split(list, row, time) {
  const shared = Object.fromEntries(SHARED_BY_HALVES.filter((name) => row.cells[name]).map((name) => [name, row.cells[name]]));
  return [...moved(row, "end", time), ...added(list, time, row.clip.end, shared)];
}

/** The first row's cells stand. The second's fill its blanks, and are added to it in a person's own columns. */
export function joined(first, second) {
  const cells = { ...first.cells };
  for (const [column, text] of Object.entries(second.cells)) {
    if (!cells[column]) cells[column] = column === "kind" ? "" : text;
    else if (text && text !== cells[column] && !(column in first.clip)) cells[column] += ` | ${text}`;
  }
  cells.athlete_as_read = (first.cells.athlete ? first : second).cells.athlete_as_read ?? "";
  cells.end = (second.clip.end > first.clip.end ? second : first).cells.end;
  return [...deleted(second), { before: first.cells, after: cells }];
}

export const reversed = (changes) => changes.map(({ before, after }) => ({ before: after, after: before })).reverse();

// The tables of who waited and who used the disk, for any window.
import { figuresOf, isIn, lengthOf, optionsOf, rateOf } from "./cells.js";
import { data } from "./data.js";
import { byId, element, note } from "./dom.js";
import { tableOf } from "./tables.js";
import { bytes, count, duration, rate, share } from "./units.js";

/** @typedef {import("./cells.js").Slices} Slices */
/** @typedef {import("./data.js").Breakdown} Breakdown */

/**
 * A group's figures in a window. `scale` brings a total of normal times to the chosen time's length.
 * @typedef {import("./cells.js").Figures & {scale: number, per: (figure: "rows" | "bytes") => number | null}} Measured
 */

/** @typedef {{heading: string, cell: (it: Measured) => string, hasNormal?: boolean}} Column */

const ROWS_AT_FIRST = 10;

/** @type {(value: number | null, format: import("./units.js").Format) => string} */
const orAbsent = (value, format) => (value === null ? "-" : format(value));

/** @type {Record<string, Column>} */
const COLUMNS = {
  iops: { heading: "IOPS", cell: (it) => orAbsent(it.per("rows"), rate), hasNormal: true },
  throughput: { heading: "rate", cell: (it) => orAbsent(it.per("bytes"), (it) => `${bytes(it)}/s`), hasNormal: true },
  ios: { heading: "I/Os", cell: (it) => count(it.rows) },
  hits: { heading: "hits", cell: (it) => count(it.rows * it.scale), hasNormal: true },
  blocked: { heading: "total", cell: (it) => duration((it.ns + it.untimedNs) * it.scale), hasNormal: true },
  total: { heading: "total", cell: (it) => duration(it.ns * it.scale), hasNormal: true },
  count: { heading: "count", cell: (it) => count(it.timed * it.scale), hasNormal: true },
  mean: { heading: "mean", cell: (it) => (it.timed ? duration(it.ns / it.timed) : "-"), hasNormal: true },
  max: { heading: "max", cell: (it) => (it.timed ? duration(it.maxNs) : "-"), hasNormal: true },
  delay: { heading: "for a CPU", cell: (it) => (it.delayNs ? share(it.delayNs / (it.ns + it.untimedNs)) : "") },
  errors: { heading: "errors", cell: (it) => (it.errors ? count(it.errors) : "") },
  unfinished: { heading: "unfinished", cell: (it) => (it.unfinished ? count(it.unfinished) : "") },
};

/** @type {Record<string, string[]>} The columns of a table, by what its rows are. */
const COLUMNS_OF = {
  request: ["ios", "iops", "throughput", "mean", "max", "errors", "unfinished"],
  sleep: ["blocked", "count", "mean", "max", "delay", "unfinished"],
  hit: ["hits"],
};

/**
 * The cells of each combination of `keys`.
 * @param {Breakdown} breakdown @param {string[]} keys
 */
export function grouped(breakdown, keys) {
  /** @type {Map<string, {names: string[], lists: number[][]}>} */
  const groups = new Map();
  for (const [values, cells] of breakdown.groups) {
    const names = keys.map((key) => values[breakdown.keys.indexOf(key)]);
    const group = groups.get(names.join("\n")) ?? { names, lists: [] };
    groups.set(names.join("\n"), group);
    group.lists.push(cells);
  }
  return [...groups.values()];
}

/** @type {(command: string, slices: Slices) => HTMLElement} */
export const commandFor = (command, slices) => element("pre", {}, command + optionsOf(slices));

/** @param {string} id @param {Breakdown} breakdown @param {string[]} keys @param {Slices} slices @param {Slices} [normal] */
function showTable(id, breakdown, keys, slices, normal, most = ROWS_AT_FIRST) {
  /** @type {(lists: number[][], own: Slices) => Measured} */
  const measure = (lists, own) => ({
    ...figuresOf(lists, (cell) => isIn(cell, own)),
    scale: own === slices ? 1 : lengthOf(slices) / lengthOf(own),
    per: (figure) => rateOf(lists, figure, own, breakdown),
  });
  const groups = grouped(breakdown, keys)
    .map((group) => ({ ...group, now: measure(group.lists, slices) }))
    .filter(({ now }) => now.rows + now.unfinished > 0)
    .sort(({ now: a }, { now: b }) => b.ns + b.untimedNs - a.ns - a.untimedNs || b.rows - a.rows);
  const columns = (COLUMNS_OF[breakdown.noun] ?? ["total", "count", "mean", "max", "unfinished"]).map(
    (it) => COLUMNS[it],
  );
  const rows = groups.slice(0, most).map(({ names, lists, now }) => {
    const usual = normal && measure(lists, normal);
    /** @type {(column: Column) => import("./tables.js").Cell} */
    const figure = ({ cell, hasNormal }) =>
      usual && hasNormal ? [cell(now), usual.rows ? cell(usual) : "none"] : cell(now);
    // A key that no row has would only fill a column with dashes.
    const known = names.map((name, at) => (groups.some((it) => it.names[at] !== "-") ? name : ""));
    if (keys[0] === "disk") known[0] = data.panels.find(({ disk }) => disk === known[0])?.label ?? known[0];
    return [...known, ...columns.map(figure)];
  });
  /** @type {[string, boolean][]} */
  const headings = [...keys, ...columns.map(({ heading }) => heading)].map((text, at) => [text, at >= keys.length]);
  const more = element("button", {}, `Show ${count(Math.min(groups.length - most, 100))} more`);
  more.onclick = () => {
    showTable(id, breakdown, keys, slices, normal, most + 100);
    byId(`${id}-table`).querySelector("button")?.focus();
  };
  const parts = [
    rows.length ? tableOf(headings, rows) : note(`No ${breakdown.noun} was recorded in this time.`),
    groups.length > most && note(`These are the first ${count(most)} of ${count(groups.length)} rows. `, more),
    groups.some(({ names }) => names.includes("(others)")) &&
      note("The page holds only the busiest names, and counts the rest together as (others)."),
    breakdown.isGap.slice(slices.first, slices.after).includes(true) &&
      element("p", { className: "doubt" }, "Rows are missing from this time, so counts and totals are too low."),
    ...breakdown.notes.map((text) => note(text)),
    commandFor(`${breakdown.command} --by ${keys}`, slices),
  ];
  byId(`${id}-table`).replaceChildren(...parts.filter((part) => part !== false));
}

/** @param {Slices} slices @param {Slices} [normal] */
export function showBreakdowns(slices, normal) {
  for (const breakdown of data.breakdowns) {
    if (breakdown.id === "block") {
      showTable("block", breakdown, ["disk", "comm", "file"], slices, normal);
      showTable("cgroup", breakdown, ["disk", "cgroup"], slices, normal);
    } else showTable(breakdown.id, breakdown, breakdown.keys, slices, normal);
  }
}

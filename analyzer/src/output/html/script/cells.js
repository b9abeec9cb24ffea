// Adds up the cells of the analyzer's slices of time. Its query/slices.rs says why that is exact.
import { data } from "./data.js";
import { sumOf } from "./units.js";

/** @typedef {{first: number, after: number}} Slices The edges of a window, by number. */

/** @type {(cell: number, slices: Slices) => boolean} */
export const isIn = (cell, { first, after }) =>
  cell === 2 * first || (cell % 2 === 1 && 2 * first < cell && cell < 2 * after);

const SUMS = /** @type {const} */ (["rows", "bytes", "timed", "ns", "untimedNs", "delayNs", "unfinished", "errors"]);

/** @typedef {Record<(typeof SUMS)[number] | "maxNs", number>} Figures */

/**
 * @param {number[][]} lists Each has cells end to end: a number, the `SUMS`, and a maximum.
 * @param {(cell: number) => boolean} counts
 */
export function figuresOf(lists, counts) {
  /** @type {Figures} */
  const all = { rows: 0, bytes: 0, timed: 0, ns: 0, untimedNs: 0, delayNs: 0, unfinished: 0, errors: 0, maxNs: 0 };
  for (const list of lists) {
    for (let at = 0; at < list.length; at += SUMS.length + 2) {
      if (!counts(list[at])) continue;
      for (const [place, name] of SUMS.entries()) all[name] += list[at + 1 + place];
      all.maxNs = Math.max(all.maxNs, list[at + 1 + SUMS.length]);
    }
  }
  return all;
}

/**
 * Requests or bytes a second. Like `top`, it counts the requests that finished within the window.
 * @param {number[][]} lists @param {"rows" | "bytes"} figure @param {Slices} slices
 * @param {import("./data.js").Breakdown} breakdown
 */
export function rateOf(lists, figure, slices, { covered }) {
  const late = figuresOf(lists, (cell) => cell === 2 * slices.after)[figure];
  const ns = sumOf(covered.slice(slices.first, slices.after).map((ns) => ns ?? Number.NaN));
  return ns > 0 ? ((figuresOf(lists, (cell) => isIn(cell, slices))[figure] - late) * 1e9) / ns : null;
}

/** @param {Slices} slices */
export const spanOf = ({ first, after }) => ({ start: data.slices.edges[first], end: data.slices.edges[after] });

/** @param {Slices} slices */
export const lengthOf = (slices) => spanOf(slices).end - spanOf(slices).start;

/**
 * The fewest slices that hold `span`.
 * @param {import("./data.js").Span} span @returns {Slices}
 */
export function slicesOver({ start, end }) {
  const inner = data.slices.edges.slice(1, -1);
  const first = inner.filter((edge) => edge <= start).length;
  return { first, after: Math.max(first, inner.filter((edge) => edge < end).length) + 1 };
}

/**
 * The longest stretch with no warning, no missing rows and nothing of `chosen`, if it is long enough to go by.
 * @param {Slices} [chosen] @returns {Slices | undefined}
 */
export function normalBeside(chosen) {
  let [best, first] = [{ first: 0, after: 0 }, 0];
  for (const [at, isTroubled] of data.slices.isTroubled.entries()) {
    const isChosen = chosen && chosen.first <= at && at < chosen.after;
    if (isTroubled || isChosen || data.breakdowns.some(({ isGap }) => isGap[at])) first = at + 1;
    else if (lengthOf({ first, after: at + 1 }) > lengthOf(best)) best = { first, after: at + 1 };
  }
  return lengthOf(best) > Math.min(data.length / 20, 1e9) && lengthOf(best) < data.length ? best : undefined;
}

/**
 * The options that give a command this window.
 * @param {Slices} slices
 */
export function optionsOf({ first, after }) {
  const [from, to] = [data.slices.options[first], data.slices.options[after]];
  return (from ? ` --from ${from}` : "") + (to ? ` --to ${to}` : "");
}

// The slowest calls and requests of any window.
import { commandFor } from "./breakdowns.js";
import { figuresOf, isIn } from "./cells.js";
import { data } from "./data.js";
import { byId, element, note } from "./dom.js";
import { tableOf } from "./tables.js";
import { count, duration, sumOf } from "./units.js";

/** @typedef {import("./cells.js").Slices} Slices */

/** The page holds this many of each cell, so it knows no more of a window. */
const SLOWEST = 10;
const SLOWEST_OF_VICTIM = 5;

/** @type {(shown: number, normal?: string) => HTMLElement} */
function slowestNote(shown, normal) {
  const held = shown ? `These are the ${count(shown)} slowest.` : "The page holds none from this time.";
  return note(held, normal ? ` In normal times the slowest took ${normal}.` : "");
}

/**
 * Like `Reasons::words`.
 * @param {[string, import("./cells.js").Figures][]} reasons
 */
function reasonWords(reasons) {
  const parts = reasons.map(([name, it]) => ({ name, ns: it.ns + it.untimedNs - it.delayNs }));
  parts.push({ name: "run-queue", ns: sumOf(reasons.map(([, it]) => it.delayNs)) });
  const total = sumOf(parts.map(({ ns }) => ns));
  const large = parts.filter(({ ns }) => ns >= 0.03 * total).sort((a, b) => b.ns - a.ns);
  return large
    .map(({ name, ns }) => `${name} ${Math.round((100 * ns) / total)}%`)
    .slice(0, 3)
    .join(", ");
}

/** @param {import("./data.js").Calls} calls @param {Slices} slices */
function callsIn({ rows, floors }, slices) {
  const floor = Math.max(1, ...floors.filter((_, cell) => isIn(cell, slices)));
  const measured = rows.map(([names, cells]) => {
    /** @type {[string, import("./cells.js").Figures][]} */
    const reasons = cells.map(([reason, list]) => [reason, figuresOf([list], (cell) => isIn(cell, slices))]);
    const ns = sumOf(reasons.map(([, it]) => it.ns + it.untimedNs));
    return { names, reasons, ns, took: (reasons.some(([, it]) => it.rows > it.timed) ? "≥" : "") + duration(ns) };
  });
  const certain = measured.filter(({ ns }) => ns >= floor);
  return certain.sort((a, b) => b.ns - a.ns).slice(0, SLOWEST);
}

/** @param {import("./data.js").Calls} calls @param {Slices} slices @param {Slices} [normal] */
function showCalls(calls, slices, normal) {
  const headings = ["began", "comm", "tid", "call", "file", "blocked", "waiting for"];
  /** @type {[string, boolean][]} */
  const columns = headings.map((text) => [text, text === "tid" || text === "blocked"]);
  const rows = callsIn(calls, slices).map(({ names, reasons, took }) => [...names, took, reasonWords(reasons)]);
  byId("calls-table").replaceChildren(
    rows.length ? tableOf(columns, rows) : "",
    slowestNote(rows.length, normal && callsIn(calls, normal)[0]?.took),
    commandFor(`${calls.command} --slowest ${SLOWEST}`, slices),
  );
}

/** @param {import("./data.js").Requests} requests @param {Slices} slices @param {Slices} [normal] @param {string} [comm] */
function requestTable({ columns, rows, command, commandOfAnyComm }, slices, normal, comm) {
  const during = (/** @type {Slices} */ { first, after }) =>
    rows.filter(([[from, to], own]) => from < after && to >= first && (!comm || own === comm)).map((row) => row[2]);
  const [most, total] = [comm ? SLOWEST_OF_VICTIM : SLOWEST, columns.findIndex(([heading]) => heading === "total")];
  const shown = during(slices).slice(0, most);
  const listing = comm ? `${commandOfAnyComm} --comm '${comm.replaceAll("'", "'\\''")}'` : command;
  if (comm && !shown.length) return [];
  return [
    comm ? element("h3", {}, `Slowest requests of ${comm}, which lost the most time`) : "",
    shown.length ? tableOf(columns, shown) : "",
    slowestNote(shown.length, normal && during(normal)[0]?.[total]),
    commandFor(`${listing} --sort total -n ${most}`, slices),
  ];
}

/** @param {Slices} slices @param {Slices} [normal] @param {string | null} [victim] */
export function showSlowest(slices, normal, victim) {
  if (data.calls) showCalls(data.calls, slices, normal);
  if (!data.requests) return;
  // Only the victims of the first episodes have lists of their own.
  const isListed = victim && data.requests.victims.includes(victim);
  byId("victim-table").replaceChildren(...(isListed ? requestTable(data.requests, slices, normal, victim) : []));
  byId("requests-table").replaceChildren(...requestTable(data.requests, slices, normal));
}

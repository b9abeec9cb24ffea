// Tables: making them, sorting them by a heading, and marking the rows that matter.
import { allOf, element, oneTabStop } from "./dom.js";
import { SIZE_UNITS, TIME_UNITS } from "./units.js";

/** @type {Record<string, string>} A row's class, by its verdict or outcome. */
const GRAVITY = {
  REGRESSION: "failed",
  unfinished: "failed",
  "last seen": "failed",
  inconclusive: "doubted",
  worse: "doubted",
  "too few samples": "unjudged",
  unobserved: "unjudged",
  unmatched: "unjudged",
};

/**
 * What `1,234`, `≥1.13 ms`, `4 KiB/s`, `<1%` or `+12%` stands for.
 * @param {string} text
 */
function amount(text) {
  const [, number, unit] = text.replaceAll(",", "").match(/(-?[\d.]+) ?([^/ ]*)/) ?? [];
  const nudge = { "<": 0.999, ">": 1.001 }[text[0]] ?? 1;
  if (number === undefined) return -Number.MAX_VALUE;
  return Number(number) * (TIME_UNITS[unit] ?? SIZE_UNITS[unit] ?? 1) * nudge;
}

/** @param {HTMLTableSectionElement} body @param {HTMLTableCellElement[]} headings @param {number} column */
function sortBy(body, headings, column) {
  const heading = headings[column];
  const isNumber = heading.classList.contains("number");
  const falls = heading.ariaSort ? heading.ariaSort === "ascending" : isNumber;
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = falls ? "descending" : "ascending";
  const keyed = [...body.rows].map((row) => ({ row, text: row.cells[column].firstChild?.textContent ?? "" }));
  /** @type {(a: string, b: string) => number} */
  const compare = (a, b) => (isNumber ? amount(a) - amount(b) : a.localeCompare(b, "en", { numeric: true }));
  body.append(...keyed.sort((a, b) => compare(a.text, b.text) * (falls ? -1 : 1)).map(({ row }) => row));
}

/** @param {HTMLTableElement} table */
function equip(table) {
  const [headings, body] = [[...table.rows[0].cells], table.tBodies[0]];
  const labels = headings.map((heading) => heading.textContent);
  const judged = labels.findIndex((label) => label === "verdict" || label === "outcome");
  for (const row of body.rows) {
    row.className = GRAVITY[row.cells[judged]?.textContent] ?? "";
    // On a narrow screen each cell carries its own heading.
    for (const cell of row.cells) cell.dataset.label = labels[cell.cellIndex];
  }
  for (const [column, heading] of table.classList.contains("sortable") ? headings.entries() : []) {
    const button = element("button", { onclick: () => sortBy(body, headings, column) }, labels[column]);
    if (labels[column]) heading.replaceChildren(button);
  }
  for (const part of allOf("thead, tbody", table)) oneTabStop(part);
  return table;
}

/** @typedef {string | [string, string]} Cell A figure may come with that of normal times. */

/**
 * Columns with nothing in them are left out.
 * @param {[string, boolean][]} columns Each heading, and whether it is over numbers.
 * @param {Cell[][]} rows
 */
export function tableOf(columns, rows) {
  const used = [...columns.keys()].filter((at) => rows.some((row) => row[at]));
  /** @type {(tag: "th" | "td", cells: Cell[]) => HTMLElement} */
  const line = (tag, cells) => {
    const made = used.map((at) => {
      const [text, normal] = [cells[at]].flat();
      const beside = normal === undefined ? [] : [element("small", {}, ` normally ${normal}`)];
      const className = columns[at][1] ? "number" : text.length > 36 ? "long" : "";
      return element(tag, { className }, ...(text ? [text] : []), ...beside);
    });
    return element("tr", {}, ...made);
  };
  const headings = columns.map(([heading]) => heading);
  const body = element("tbody", {}, ...rows.map((row) => line("td", row)));
  const className = rows.length > 1 ? "sortable" : "";
  const table = element("table", { className }, element("thead", {}, line("th", headings)), body);
  return element("div", { className: "scrolls" }, equip(table));
}

for (const table of document.querySelectorAll("table")) equip(table);

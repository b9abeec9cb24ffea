// Sorting a table by a click on a heading.

/** What `1,234`, `≥1.13 ms`, `4 KiB/s`, `<1%` or `+12%` stands for. */
function amount(text) {
  const [, number, unit] = text.replaceAll(",", "").match(/(-?[\d.]+) ?([^/ ]*)/) ?? [];
  const nudge = { "<": 0.999, ">": 1.001 }[text[0]] ?? 1;
  return number === undefined ? -Number.MAX_VALUE : number * (TIME_UNITS[unit] ?? SIZE_UNITS[unit] ?? 1) * nudge;
}

function sortBy(table, heading) {
  const isNumber = heading.classList.contains("number");
  const falls = heading.ariaSort ? heading.ariaSort == "ascending" : isNumber;
  for (const other of heading.parentElement.children) other.ariaSort = null;
  heading.ariaSort = falls ? "descending" : "ascending";
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const compare = (a, b) => (isNumber ? amount(a) - amount(b) : a.localeCompare(b, "en", { numeric: true }));
  const [body] = table.tBodies;
  body.append(...[...body.rows].sort((a, b) => compare(text(a), text(b)) * (falls ? -1 : 1)));
}

for (const table of document.querySelectorAll("table.sortable")) {
  for (const heading of table.querySelectorAll("th:not(:empty)")) {
    heading.replaceChildren(element("button", { onclick: () => sortBy(table, heading) }, heading.textContent));
  }
}

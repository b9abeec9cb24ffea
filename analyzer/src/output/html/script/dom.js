// Elements, colours, focus and the tooltip. Strings only ever become text nodes.
import { clamp } from "./units.js";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties).append(...children);
  return made;
}

/**
 * A page has only the parts that its recording needs. What is put into another part is never seen.
 * @param {string} id
 */
export const byId = (id) => document.getElementById(id) ?? element("div", {});

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
export const allOf = (selector, within = document) =>
  [...within.querySelectorAll(selector)].filter((it) => it instanceof HTMLElement);

/** @type {(...children: (Node | string)[]) => HTMLElement} */
export const note = (...children) => element("p", { className: "note" }, ...children);

/** @type {(name: string) => string} */
export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** @typedef {{name: string, colour?: string, dash?: boolean, shape?: string}} Styled */
/** @typedef {Styled & {value?: string}} TooltipRow */

/** @param {Styled} styled */
function swatch({ colour: name, dash, shape }) {
  if (!name) return "";
  const made = element("i", { className: `swatch ${shape ?? (dash ? "dashed" : "line")}` });
  made.style.color = `var(--${name})`;
  return made;
}

/** @param {Styled} styled */
export const legendItem = (styled) => element("span", {}, swatch(styled), styled.name);

export const tooltip = {
  box: byId("tooltip"),

  /** @param {number} x @param {number} y @param {string} title @param {TooltipRow[]} rows */
  show(x, y, title, rows) {
    const lines = rows.map((row) => element("div", {}, legendItem(row), element("b", {}, row.value ?? "")));
    this.box.replaceChildren(element("header", {}, title), ...lines);
    this.box.hidden = false;
    this.box.style.left = "0";
    const { width, height } = this.box.getBoundingClientRect();
    const room = document.documentElement.clientWidth - width - 4;
    const beside = x + 16 < room ? x + 16 : x - 16 - width;
    this.box.style.left = `${clamp(beside, 4, room)}px`;
    // With no room beside the pointer, it goes above, clear of a finger.
    this.box.style.top = `${clamp(beside < 4 ? y - 24 - height : y + 12, 4, innerHeight - height - 4)}px`;
  },

  hide() {
    this.box.hidden = true;
  },
};

/** @param {string} id @param {string} label @param {string[]} options @param {(index: number) => void} onChange */
export function chooser(id, label, options, onChange) {
  const select = element("select", { id }, ...options.map((text) => element("option", {}, text)));
  select.onchange = () => onChange(select.selectedIndex);
  return { select, label: element("label", {}, label, select) };
}

/**
 * Makes one tab stop of the buttons in `parent`, among which the arrows move.
 * @param {HTMLElement} parent
 */
export function oneTabStop(parent) {
  const buttons = () => allOf("button", parent);
  /** @param {EventTarget | null} stop */
  const settle = (stop) => {
    for (const button of buttons()) button.tabIndex = button === stop ? 0 : -1;
  };
  settle(buttons()[0]);
  parent.addEventListener("focusin", ({ target }) => settle(target));
  parent.onkeydown = (event) => {
    const way = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!way || event.altKey) return;
    buttons()[buttons().findIndex((button) => button.tabIndex === 0) + way]?.focus();
    event.preventDefault();
  };
}

/** @param {HTMLElement} section */
export function visit(section) {
  section.scrollIntoView();
  section.focus({ preventScroll: true });
}

// The address holds the reader's choice, so the links must leave it alone.
for (const link of allOf("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    visit(byId(link.getAttribute("href")?.slice(1) ?? ""));
  };
}

// Flame graphs, with callers on top or turned over, each beside a base: normal times, or the other run.
import { resetters } from "./address.js";
import { isIn } from "./cells.js";
import { data } from "./data.js";
import { allOf, byId, element, legendItem, note, tooltip } from "./dom.js";
import { clamp, count, duration, share } from "./units.js";

/** @typedef {import("./cells.js").Slices} Slices */
/** @typedef {{name: string, slices: Slices, scale: number}} Base */

const FRAME_PIXELS = 19;
const LEAST_SHARE = 0.002;

const search = element("input", { id: "search", type: "search", placeholder: "Search functions", ariaLabel: "Search" });
const turned = element("input", { id: "turned", type: "checkbox" });
const byChange = element("input", { id: "by-change", type: "checkbox", checked: Boolean(data.runs) });

/** @param {string} name */
const isMatch = (name) => search.value !== "" && name.toLowerCase().includes(search.value.toLowerCase());

class Frame {
  depth = 0;
  width = 0;
  base = 0;
  /** @type {Map<string, Frame>} */
  children = new Map();
  /** @type {HTMLElement | undefined} Most frames are too narrow to see, and have none. */
  box;

  /** @param {string} kind @param {string} name @param {Frame} [parent] */
  constructor(kind, name, parent) {
    this.kind = kind;
    this.name = name;
    this.parent = parent;
    if (parent) this.depth = parent.depth + 1;
  }

  /** @param {string} kind @param {string} name */
  child(kind, name) {
    const child = this.children.get(kind + name) ?? new Frame(kind, name, this);
    this.children.set(kind + name, child);
    return child;
  }
}

class Flame {
  root = new Frame("task", "all");
  /** @type {Frame[]} The frames that have boxes, with those of one depth from left to right. */
  shown = [];
  /** @type {Base | undefined} */
  base;
  summary = note();

  /** @param {HTMLElement} parent @param {import("./data.js").Graph} graph */
  constructor(parent, graph) {
    this.parent = parent;
    this.graph = graph;
    parent.before(this.summary);
  }

  /** @param {number} width */
  weight = (width) => (this.graph.unit === "ns" ? duration(width) : `${count(width)} ${this.graph.unit}`);

  /** @param {Slices} slices @param {Base} [base] */
  show(slices, base) {
    const { frames } = this.graph;
    const sums = { matched: 0, cut: 0, gone: 0 };
    [this.root, this.base] = [new Frame("task", "all"), base];
    for (const [last, [, , , cells]] of frames.entries()) {
      const [width, usual] = [weigh(cells, slices), base ? weigh(cells, base.slices) * base.scale : 0];
      if (!width && !usual) continue;
      const path = [];
      for (let at = last; at > 0; at = frames[at][0]) path.push(frames[at]);
      const line = [this.root];
      for (const [, kind, name] of turned.checked ? path : path.toReversed())
        line.push(line[line.length - 1].child(kind, name));
      for (const frame of line) [frame.width, frame.base] = [frame.width + width, frame.base + usual];
      if (path.some(([, , name]) => isMatch(name))) sums.matched += width;
      else if (frames[last][1] === "cut") sums.cut += width;
      if (!width) sums.gone += usual;
    }
    this.sumUp(sums);
    this.parent.style.height = "";
    this.widen(this.root);
  }

  /** @param {{matched: number, cut: number, gone: number}} sums */
  sumUp({ matched, cut, gone }) {
    const { width, base } = this.root;
    const sentences = [
      `${this.weight(width)} in all${this.base ? `; ${this.base.name} ${this.weight(base)}` : ""}.`,
      search.value && width && `Matched: ${cut ? "at least " : ""}${share(matched / width)} (${this.weight(matched)}).`,
      data.runs && gone && `${share(gone / base)} of the base is in paths that are gone, and so have no width.`,
      cut && `The narrowest frames are left out, under ${share(cut / width)} of it: iotape flame draws them all.`,
    ];
    this.summary.replaceChildren(sentences.filter(Boolean).join(" "));
  }

  /** @param {Frame} chosen */
  widen(chosen) {
    for (const frame of this.shown) frame.box = undefined;
    this.shown = [];
    this.parent.replaceChildren();
    /** @type {(frame: Frame, from: number) => void} */
    const place = (frame, from) => {
      this.addBox(frame, from, frame.width / chosen.width);
      for (const child of frame.children.values()) {
        if (child.width / chosen.width >= LEAST_SHARE) place(child, from);
        from += child.width / chosen.width;
      }
    };
    const callers = [];
    for (let frame = chosen.parent; frame; frame = frame.parent) callers.unshift(frame);
    for (const frame of callers) this.addBox(frame, 0, 1);
    if (chosen.width) place(chosen, 0);
    if (chosen.box) chosen.box.tabIndex = 0;
    // It never shrinks, or the page would move under the pointer.
    const rows = this.shown.reduce((most, frame) => Math.max(most, frame.depth + 1), 0);
    this.parent.style.height = `${Math.max(rows * FRAME_PIXELS, this.parent.clientHeight)}px`;
  }

  /** @param {Frame} frame @param {number} from @param {number} width Both are shares of the graph's width. */
  addBox(frame, from, width) {
    const { kind, name, depth } = frame;
    const box = element("button", { className: kind, tabIndex: -1 }, name);
    Object.assign(box.style, { left: `${100 * from}%`, width: `${100 * width}%`, top: `${depth * FRAME_PIXELS}px` });
    box.style.setProperty("--shade", `${[...name].reduce((hash, it) => (hash * 31 + it.charCodeAt(0)) % 997, 0) % 24}`);
    if (this.base && byChange.checked) {
      const change = (frame.width - frame.base) / Math.max(frame.width, frame.base);
      box.className = change > 0 ? "grew" : "shrank";
      box.style.setProperty("--change", `${clamp(Math.abs(change), 0, 1)}`);
    }
    box.classList.toggle("matched", depth > 0 && isMatch(name));
    box.onpointermove = (event) => this.tell(frame, event.clientX, event.clientY);
    box.onpointerleave = ({ pointerType }) => pointerType !== "touch" && tooltip.hide();
    box.onblur = () => tooltip.hide();
    box.onfocus = () => {
      for (const other of this.shown) if (other.box) other.box.tabIndex = other === frame ? 0 : -1;
      const { left, bottom } = box.getBoundingClientRect();
      this.tell(frame, left, bottom);
    };
    box.onclick = () => {
      this.widen(frame);
      frame.box?.focus({ preventScroll: true });
    };
    box.onkeydown = (event) => this.press(frame, event);
    frame.box = this.parent.appendChild(box);
    this.shown.push(frame);
  }

  /** @param {Frame} frame @param {number} x @param {number} y */
  tell({ name, width, base }, x, y) {
    const usual = this.base ? [{ name: this.base.name, value: this.weight(base) }] : [];
    tooltip.show(x, y, name, [{ name: this.weight(width), value: share(width / this.root.width) }, ...usual]);
  }

  /** @param {Frame} frame @param {KeyboardEvent} event */
  press(frame, event) {
    if (!event.key.startsWith("Arrow") || event.altKey) return;
    const row = this.shown.filter(({ depth }) => depth === frame.depth);
    const next = {
      ArrowLeft: row[row.indexOf(frame) - 1],
      ArrowRight: row[row.indexOf(frame) + 1],
      ArrowUp: frame.parent,
      ArrowDown: this.shown.filter(({ parent }) => parent === frame).sort((a, b) => b.width - a.width)[0],
    }[event.key];
    next?.box?.focus();
    event.preventDefault();
  }

  reset() {
    const hadFocus = this.parent.contains(document.activeElement);
    this.widen(this.root);
    if (hadFocus) this.root.box?.focus({ preventScroll: true });
  }
}

/** @param {number[]} cells Each one's number and its weight. @param {Slices} slices */
function weigh(cells, slices) {
  let weight = 0;
  for (let at = 0; at < cells.length; at += 2) if (isIn(cells[at], slices)) weight += cells[at + 1];
  return weight;
}

const flames = allOf(".flame").map((parent, index) => new Flame(parent, data.flames[index]));
resetters.push(...flames.map((flame) => () => flame.reset()));

const changeLabel = element("label", {}, byChange, "Colour by change");
const flameLegend = element("span", { className: "legend" });
byId("flame-controls").append(
  search,
  element("label", {}, turned, "Turn over, to show callers"),
  changeLabel,
  flameLegend,
  note(
    "Choose a frame to widen it, and “all” to go back.",
    element("span", { className: "for-mouse" }, " Keys: arrows, Enter."),
  ),
);

/** @param {Slices} slices @param {Base} [base] */
export function showFlames(slices, base) {
  const show = () => {
    const kinds = base && byChange.checked ? ["grew", "shrank"] : ["task", "user", "kernel"];
    flameLegend.replaceChildren(...kinds.map((name) => legendItem({ name, colour: "ink", shape: name })));
    for (const flame of flames) flame.show(slices, base);
  };
  for (const input of [search, turned, byChange]) input.oninput = show;
  changeLabel.hidden = !base;
  show();
}

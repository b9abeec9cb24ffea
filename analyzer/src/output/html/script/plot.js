// A titled canvas with axes, which is drawn afresh whenever what it shows changes.
import { colour, element, tooltip } from "./dom.js";
import { briefDuration, clamp, roundUp } from "./units.js";

/** @typedef {import("./dom.js").TooltipRow} TooltipRow */

/** @type {Set<Plot>} */
export const plots = new Set();

export function redraw() {
  for (const plot of plots) plot.figure.isConnected ? plot.draw() : plots.delete(plot);
}

addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
// A finger never leaves a chart as a mouse does, so its values stay until the next touch.
addEventListener(
  "pointerdown",
  () => {
    for (const plot of plots) plot.leave();
  },
  { capture: true },
);

export class Plot {
  left = 74;
  top = 8;
  right = 0;
  /** How far ↑ and ↓ move the cursor, in a chart whose values differ by height. */
  rowPixels = 0;
  /** @type {number | undefined} */
  cursorX;
  /** @type {number | undefined} */
  cursorY;

  /** @param {HTMLElement} parent @param {string} name @param {string} title @param {number} height */
  constructor(parent, name, title, height) {
    this.height = height;
    this.bottom = height - 22;
    this.canvas = element("canvas", { tabIndex: 0, role: "img", ariaLabel: title });
    this.canvas.style.height = `${height}px`;
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.legend = element("span", { className: "legend" });
    this.cursor = element("div", { className: "cursor", hidden: true });
    this.caption = element("figcaption", {}, element("h3", {}, title), this.legend);
    const area = element("div", { className: "area" }, this.canvas, this.cursor);
    this.figure = element("figure", { id: `${name}-chart` }, this.caption, area);
    parent.append(this.figure);
    plots.add(this);
    this.canvas.onpointermove = (event) => this.hover(event.offsetX, event.offsetY);
    this.canvas.onpointerup = (event) => this.hover(event.offsetX, event.offsetY);
    this.canvas.onpointerleave = ({ pointerType }) => pointerType !== "touch" && this.leave();
    // A tap moves the focus only after it has shown its values, so only keys leave by that.
    this.canvas.addEventListener("keydown", ({ key }) => key === "Tab" && this.leave());
    this.canvas.onkeydown = (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.press(event)) event.preventDefault();
    };
  }

  paint() {}

  /**
   * The tooltip's title and rows.
   * @param {number} _x @param {number} _y @returns {[string, TooltipRow[]]}
   */
  point(_x, _y) {
    return ["", []];
  }

  draw() {
    const width = this.canvas.clientWidth;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    this.right = width - 8;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    this.pen.textBaseline = "middle";
    this.pen.lineJoin = "round";
    this.paint();
  }

  /** @param {number} x @param {number} y */
  hover(x, y) {
    this.cursorX = clamp(x, this.left, this.right - 0.01);
    this.cursorY = clamp(y, this.top, this.bottom - 0.01);
    const { left, top } = this.canvas.getBoundingClientRect();
    tooltip.show(left + this.cursorX, top + this.cursorY, ...this.point(this.cursorX, this.cursorY));
    this.mark(this.cursorX, this.cursorX);
    this.cursor.classList.toggle("crossed", this.rowPixels > 0);
    this.cursor.style.setProperty("--y", `${this.cursorY - 8}px`);
  }

  leave() {
    tooltip.hide();
    this.cursor.hidden = true;
  }

  /**
   * Returns whether the key meant anything.
   * @param {KeyboardEvent} event
   */
  press({ key }) {
    const across = { ArrowLeft: -6, ArrowRight: 6 }[key] ?? 0;
    const down = { ArrowUp: -this.rowPixels, ArrowDown: this.rowPixels }[key] ?? 0;
    const [x, y] = [this.cursorX ?? (this.left + this.right) / 2, this.cursorY ?? (this.top + this.bottom) / 2];
    if (across || down) this.hover(x + across, y + down);
    return Boolean(across || down);
  }

  /** @param {number} from @param {number} to */
  mark(from, to) {
    this.cursor.hidden = false;
    this.cursor.classList.remove("crossed");
    this.cursor.style.left = `${Math.min(from, to)}px`;
    this.cursor.style.width = `${Math.abs(to - from)}px`;
  }

  /** @type {(style: string | CanvasPattern, x: number, y: number, width: number, height: number) => void} */
  box = (style, x, y, width, height) => {
    this.pen.fillStyle = style;
    this.pen.fillRect(x, y, width, height);
  };

  /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
  label(text, x, y, align, name = "muted") {
    Object.assign(this.pen, { fillStyle: colour(name), textAlign: align });
    this.pen.fillText(text, x, y);
  }

  /**
   * A label that stays legible over data.
   * @param {string} text @param {number} x @param {number} y
   */
  tag(text, x, y) {
    const { width } = this.pen.measureText(text);
    const from = clamp(x, this.left + 4, this.right - width - 4);
    this.box(colour("card"), from - 3, y - 7, width + 6, 14);
    this.label(text, from, y, "left", "stall");
  }

  /** @param {[number, string][]} ticks Each is a position and its text. */
  yTicks(ticks) {
    for (const [y, text] of ticks) {
      this.box(colour("grid"), this.left, Math.round(y) - 0.5, this.right - this.left, 1);
      this.label(text, this.left - 6, y, "right");
    }
  }

  /**
   * A label moves to fit on the canvas, and gives way to the one before it.
   * @param {[number, string][]} ticks
   */
  xTicks(ticks) {
    this.box(colour("axis"), this.left, this.bottom, this.right - this.left, 1);
    const labels = [];
    let taken = 0;
    for (const [x, text] of ticks) {
      const { width } = this.pen.measureText(text);
      const from = Math.min(x - width / 2, this.right + 8 - width);
      this.box(colour("axis"), Math.round(x), this.bottom, 1, 4);
      if (from < taken) continue;
      this.label(text, from, this.bottom + 13, "left");
      labels.push(text);
      taken = from + width + 6;
    }
    this.canvas.ariaDescription = `Along the axis: ${labels.join(", ")}`;
  }

  /**
   * This and `latencyAxis` draw a y axis, and return the function that places a value on it.
   * @param {number} most @param {import("./units.js").Format} format @returns {(value: number) => number}
   */
  linearAxis(most, format, unit = 1) {
    const step = roundUp((most || unit) / unit / 3) * unit;
    const steps = Math.max(1, Math.ceil(most / step));
    /** @param {number} value */
    const y = (value) => this.bottom - ((this.bottom - this.top) * value) / (steps * step);
    this.yTicks(Array.from({ length: steps + 1 }, (_, at) => [y(at * step), format(at * step)]));
    return y;
  }

  /** @param {number} least @param {number} most */
  latencyAxis(least, most) {
    const decades = Math.log10(most / least);
    /** @param {number} ns */
    const y = (ns) => this.bottom - ((this.bottom - this.top) * Math.log10(Math.max(ns, least) / least)) / decades;
    const room = (this.bottom - this.top) / decades;
    const steps = room > 140 ? [1, 1.5, 2, 3, 5, 7] : room > 70 ? [1, 2, 5] : room > 40 ? [1, 3] : [1];
    const powers = Array.from({ length: 20 }, (_, power) => power).filter((power) => room > 14 || power % 3 === 0);
    const ticks = powers.flatMap((power) => steps.map((step) => step * 10 ** power));
    this.yTicks(ticks.filter((ns) => ns >= least && ns <= most).map((ns) => [y(ns), briefDuration(ns)]));
    return y;
  }

  /** @param {() => void} draw */
  clipped(draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(this.left, 0, this.right - this.left, this.bottom + 1);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  /** @param {Path2D} path @param {{colour?: string, dash?: boolean}} style @param {number} lineWidth */
  stroke(path, { colour: name = "ink", dash }, lineWidth) {
    Object.assign(this.pen, { strokeStyle: colour(name), lineWidth });
    this.pen.setLineDash(dash ? [5, 3] : []);
    this.pen.stroke(path);
  }
}

// A titled canvas with axes, which is drawn afresh whenever what it shows changes.

const plots = new Set();

function redraw() {
  for (const plot of plots) plot.figure.isConnected ? plot.draw() : plots.delete(plot);
}

addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

/** Subclasses give paint(), and point(x, y) for the tooltip. */
class Plot {
  left = 74;
  top = 8;

  constructor(parent, name, title, height) {
    this.height = height;
    this.canvas = element("canvas", { tabIndex: 0, role: "img", ariaLabel: title });
    this.canvas.style.height = `${height}px`;
    this.legend = element("span", { className: "legend" });
    this.cursor = element("div", { className: "cursor", hidden: true });
    this.area = element("div", { className: "area" }, this.canvas, this.cursor);
    this.caption = element("figcaption", {}, element("h3", {}, title), this.legend);
    this.figure = element("figure", { id: `${name}-chart` }, this.caption, this.area);
    parent.append(this.figure);
    plots.add(this);
    this.canvas.onpointermove = (event) => this.hover(event.offsetX, event.offsetY);
    this.canvas.onpointerleave = this.canvas.onblur = () => this.leave();
    this.canvas.onkeydown = (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.press(event)) event.preventDefault();
    };
  }

  draw() {
    const width = this.canvas.clientWidth;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    this.right = width - 8;
    this.bottom = this.height - 22;
    this.pen = this.canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    this.pen.textBaseline = "middle";
    this.pen.lineJoin = "round";
    this.paint();
  }

  hover(x, y) {
    this.cursorX = clamp(x, this.left, this.right - 0.01);
    const { left, top } = this.canvas.getBoundingClientRect();
    const [title, rows] = this.point(this.cursorX, y);
    tooltip.show(left + this.cursorX, top + (y ?? this.top), title, rows);
    this.mark(this.cursorX, this.cursorX);
  }

  leave() {
    tooltip.hide();
    this.cursor.hidden = true;
  }

  /** Returns whether the key meant anything. */
  press({ key }) {
    const way = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (way) this.hover((this.cursorX ?? (this.left + this.right) / 2) + 6 * way);
    return Boolean(way);
  }

  mark(from, to) {
    this.cursor.hidden = false;
    this.cursor.style.left = `${Math.min(from, to)}px`;
    this.cursor.style.width = `${Math.abs(to - from)}px`;
  }

  box(style, x, y, width, height) {
    this.pen.fillStyle = style;
    this.pen.fillRect(x, y, width, height);
  }

  label(text, x, y, align, name = "muted") {
    Object.assign(this.pen, { fillStyle: colour(name), textAlign: align });
    this.pen.fillText(text, x, y);
  }

  /** Each tick is a position and its text. */
  yTicks(ticks) {
    for (const [y, text] of ticks) {
      this.box(colour("grid"), this.left, Math.round(y) - 0.5, this.right - this.left, 1);
      this.label(text, this.left - 8, y, "right");
    }
  }

  xTicks(ticks) {
    this.box(colour("axis"), this.left, this.bottom, this.right - this.left, 1);
    for (const [x, text] of ticks) {
      this.box(colour("axis"), Math.round(x), this.bottom, 1, 4);
      if (x + this.pen.measureText(text).width / 2 < this.right + 8) this.label(text, x, this.bottom + 13, "center");
    }
  }

  /** These two draw a y axis, and return the function that places a value on it. */
  linearAxis(most, format, unit = 1) {
    const step = roundUp((most || unit) / unit / 3) * unit;
    const steps = Math.max(1, Math.ceil(most / step));
    const y = (value) => this.bottom - ((this.bottom - this.top) * value) / (steps * step);
    this.yTicks(Array.from({ length: steps + 1 }, (_, at) => [y(at * step), format(at * step)]));
    return y;
  }

  latencyAxis(least, most) {
    const decades = Math.log10(most / least);
    const y = (ns) => this.bottom - ((this.bottom - this.top) * Math.log10(Math.max(ns, least) / least)) / decades;
    const room = (this.bottom - this.top) / decades;
    const steps = room > 70 ? [1, 2, 5] : room > 40 ? [1, 3] : [1];
    const powers = Array.from({ length: 20 }, (_, power) => power).filter((power) => room > 14 || power % 3 == 0);
    const ticks = powers.flatMap((power) => steps.map((step) => step * 10 ** power));
    this.yTicks(ticks.filter((ns) => ns >= least && ns <= most).map((ns) => [y(ns), duration(ns)]));
    return y;
  }

  clipped(draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(this.left, 0, this.right - this.left, this.bottom + 1);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  stroke(path, { colour: name, dash }, lineWidth) {
    Object.assign(this.pen, { strokeStyle: colour(name), lineWidth });
    this.pen.setLineDash(dash ? [5, 3] : []);
    this.pen.stroke(path);
  }
}

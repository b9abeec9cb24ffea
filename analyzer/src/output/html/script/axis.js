// The time axis that all time charts share, and the zooming of it.

const WHOLE = { start: 0, end: Math.max(data.length, 1) };
const view = { ...WHOLE };
const viewLength = () => view.end - view.start;

/** What is marked on every time chart, and what a click on a mark does. Choosing null chooses none. */
const marks = { stalls: [], chosen: null, choose() {} };

function reset() {
  marks.choose(null);
  zoom(WHOLE.start, WHOLE.end);
}

const resetButton = element("button", { id: "reset", onclick: reset }, "Reset zoom");

function zoom(start, end) {
  const length = clamp(end - start, Math.min(1000, WHOLE.end), WHOLE.end);
  view.start = clamp(start, 0, WHOLE.end - length);
  view.end = view.start + length;
  resetButton.disabled = length == WHOLE.end;
  const step = length / 1000;
  const zone = data.hasClock ? ` ${data.zone}` : "";
  byId("range")?.replaceChildren(`${moment(view.start, step)} to ${moment(view.end, step)}${zone}`);
  redraw();
  // Past the bins' own width, only a report on less time has more to show.
  const isCoarse = length < WHOLE.end && [...plots].some((plot) => plot instanceof LatencyMap && plot.bins.length < 40);
  if (isCoarse && "offset" in data) {
    const [from, to] = [view.start, view.end].map((time) => seconds(data.offset + time, step));
    byId("range").append(`. For finer bins, use --from ${from}s --to ${to}s`);
  }
}

const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];

/** Subclasses give paintData(), which returns the gaps, and describe(time, y). */
class TimePlot extends Plot {
  constructor(...all) {
    super(...all);
    this.canvas.onpointerdown = (event) => {
      if (event.button != 0) return;
      this.dragFrom = clamp(event.offsetX, this.left, this.right);
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointerup = (event) => this.release(clamp(event.offsetX, this.left, this.right));
    this.canvas.onpointercancel = () => (this.dragFrom = undefined);
    this.canvas.ondblclick = reset;
  }

  x = (time) => this.left + ((this.right - this.left) * (time - view.start)) / viewLength();
  time = (x) => view.start + (viewLength() * (x - this.left)) / (this.right - this.left);

  stalls = () => this.ownStalls ?? marks.stalls;

  /** The worst, of those that are within a few pixels. */
  stallAt = (x) => this.stalls().find(({ start, end }) => this.x(start) - 4 <= x && x <= this.x(end) + 4);

  release(x) {
    const from = this.dragFrom;
    this.dragFrom = undefined;
    if (from === undefined) return;
    this.leave();
    if (Math.abs(x - from) > 4) zoom(this.time(Math.min(from, x)), this.time(Math.max(from, x)));
    else if (this.stallAt(x)) marks.choose(this.stallAt(x));
  }

  hover(x, y) {
    super.hover(x, y);
    this.canvas.style.cursor = this.stallAt(x) ? "pointer" : "";
    for (const plot of this.peers()) plot.mark(this.dragFrom ?? this.cursorX, this.cursorX);
  }

  leave() {
    tooltip.hide();
    for (const plot of this.peers()) plot.cursor.hidden = true;
  }

  peers = () => [...plots].filter((plot) => plot instanceof TimePlot);

  press(event) {
    const x = this.cursorX ?? (this.left + this.right) / 2;
    const about = (factor, time = this.time(x)) =>
      zoom(time - (time - view.start) * factor, time + (view.end - time) * factor);
    const pan = (share) => zoom(view.start + share * viewLength(), view.end + share * viewLength());
    const actions = {
      "+": () => about(0.5),
      "=": () => about(0.5),
      "-": () => about(2),
      0: reset,
      Escape: reset,
      Enter: () => this.stallAt(x) && marks.choose(this.stallAt(x)),
      ...(event.shiftKey && { ArrowLeft: () => pan(-0.25), ArrowRight: () => pan(0.25) }),
    };
    if (!actions[event.key]) return super.press(event);
    this.leave();
    actions[event.key]();
    return true;
  }

  point(x, y) {
    const { bin, rows } = this.describe(this.time(x), y);
    const stall = this.stallAt(x);
    if (stall) rows.push({ name: `Stall: ${stall.cause} on ${stall.disk}`, colour: "stall", shape: "block" });
    const length = bin ? bin.end - bin.start : viewLength() / 1000;
    const when = moment(bin?.start ?? this.time(x), Math.min(length, 1e6));
    return [bin ? `${when}, for ${duration(length)}` : when, rows];
  }

  paint() {
    this.clipped(() => this.stalls().forEach((stall) => this.band(stall, colour("stall-wash"), this.top, this.bottom)));
    const gaps = this.paintData();
    this.clipped(() => this.hatch(gaps));
    if (gaps.length) this.legend.append(legendItem({ name: "data missing", colour: "hatch", shape: "hatched" }));
    const least = (viewLength() * 130) / (this.right - this.left);
    const step = (least > 1e9 && CLOCK_STEPS.find((step) => step * 1e9 >= least) * 1e9) || roundUp(least);
    const first = Math.ceil((data.origin + view.start) / step) * step - data.origin;
    const times = Array.from({ length: Math.floor((view.end - first) / step) + 1 }, (_, at) => first + at * step);
    this.xTicks(times.map((time) => [this.x(time), moment(time, step)]));
  }

  /** Never too narrow to see. */
  band({ start, end }, style, top, bottom) {
    const [from, to] = [start, end].map((time) => clamp(this.x(time), 0, this.right + 8));
    this.box(style, from, top, Math.max(to - from, 2), bottom - top);
  }

  hatch(gaps) {
    const tile = element("canvas", { width: 8, height: 8 }).getContext("2d");
    tile.strokeStyle = colour("hatch");
    tile.stroke(new Path2D("M-1 9L9 -1M-1 1L1 -1M7 9L9 7"));
    const pattern = this.pen.createPattern(tile.canvas, "repeat");
    for (const gap of gaps) {
      this.band(gap, pattern, this.top, this.bottom);
      this.band(gap, colour("hatch"), this.bottom - 3, this.bottom);
    }
  }
}

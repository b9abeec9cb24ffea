// The time axis that all time charts share, and the choosing of a time on it.
import { choice, choose, reset } from "./address.js";
import { data } from "./data.js";
import { byId, colour, element, legendItem, tooltip } from "./dom.js";
import { Plot, plots, redraw } from "./plot.js";
import { briefDuration, clamp, moment, period, roundUp, seconds } from "./units.js";

/** @typedef {import("./data.js").Span} Span */
/** @typedef {import("./data.js").Episode} Episode */
/** @typedef {import("./dom.js").TooltipRow} TooltipRow */

const AXIS_LENGTH = Math.max(data.length, 1);
export const view = { start: 0, end: AXIS_LENGTH };
export const viewLength = () => view.end - view.start;

/** @type {{episodes: Episode[], chosen?: Episode}} What is marked on every time chart. */
export const marks = { episodes: [] };

/** @type {(a: Span, b: Span) => boolean} */
const overlap = (a, b) => a.start <= b.end && b.start <= a.end;

/** @type {(span: Span) => Span} */
function onAxis({ start, end }) {
  const length = clamp(end - start, Math.min(1000, AXIS_LENGTH), AXIS_LENGTH);
  const from = clamp(start, 0, AXIS_LENGTH - length);
  return { start: from, end: from + length };
}

/** @type {(span: Span) => Span} */
const surroundings = ({ start, end }) => ({
  start: Math.max(2 * start - end, 0),
  end: Math.min(2 * end - start, AXIS_LENGTH),
});

/** @param {Span} wanted @param {boolean} [isSmallStep] */
function zoom(wanted, isSmallStep) {
  const [span, { episode, disk }] = [onAxis(wanted), choice()];
  const isKept = marks.chosen && overlap(marks.chosen, span);
  const isWhole = span.end - span.start === AXIS_LENGTH;
  choose(isWhole ? { disk } : { span, disk, episode: isKept ? episode : undefined }, isSmallStep);
}

/**
 * A reader who has zoomed in further than choosing it would stays there.
 * @param {Episode} episode
 */
function chooseBand(episode) {
  const [{ span, disk }, around] = [choice(), surroundings(episode)];
  const kept = span && viewLength() < around.end - around.start ? span : undefined;
  if (data.runs) zoom(kept ?? around);
  else choose({ episode: data.episodes.indexOf(episode), span: kept, disk: disk ?? (data.panels[1] && 0) });
}

/** Brings the charts to the time that is chosen. */
export function showTime() {
  const { span, episode } = choice();
  marks.chosen = episode === undefined ? undefined : data.episodes[episode];
  Object.assign(view, onAxis(span ?? surroundings(marks.chosen ?? { start: 0, end: AXIS_LENGTH })));
  redraw();
  byId("range").replaceChildren(period(view), data.hasClock ? ` ${data.zone}` : "");
  byId("chosen").replaceChildren(span ? period(view) : (marks.chosen?.cause ?? ""));
  // Past the bins' own width, only a report on less time has more to show.
  if (data.offset !== undefined && viewLength() < AXIS_LENGTH && timePlots().some((plot) => plot.isCoarse)) {
    const [from, to] = [view.start, view.end].map((time) => seconds((data.offset ?? 0) + time, viewLength() / 1000));
    byId("range").append(`. For finer bins, use --from ${from}s --to ${to}s`);
  }
}

const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];

/** @returns {TimePlot[]} */
const timePlots = () => [...plots].filter((plot) => plot instanceof TimePlot);

export class TimePlot extends Plot {
  gapName = "data missing";
  isCoarse = false;
  /** @type {Episode[] | undefined} If they are not those of `marks`. */
  ownEpisodes;
  /** @type {number | undefined} */
  dragFrom;

  /** @param {ConstructorParameters<typeof Plot>} all */
  constructor(...all) {
    super(...all);
    this.canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.dragFrom = clamp(event.offsetX, this.left, this.right);
      // Two taps in a row are for two values.
      this.canvas.ondblclick = event.pointerType === "touch" ? null : reset;
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointerup = (event) => this.release(event);
    this.canvas.onpointercancel = () => {
      this.dragFrom = undefined;
      this.leave();
    };
  }

  /** @returns {Span[]} The gaps. */
  paintData() {
    return [];
  }

  /** @param {number} _time @param {number} _y @returns {{bin?: Span, rows: TooltipRow[]}} */
  describe(_time, _y) {
    return { rows: [] };
  }

  /** @param {number} time */
  x = (time) => this.left + ((this.right - this.left) * (time - view.start)) / viewLength();
  /** @param {number} x */
  time = (x) => view.start + (viewLength() * (x - this.left)) / (this.right - this.left);
  /** @param {Span} span */
  ends = ({ start, end }) => [start, end].map((time) => clamp(this.x(time), 0, this.right + 8));

  episodes = () => (this.ownEpisodes ?? marks.episodes).filter((it) => overlap(it, view));

  /**
   * The shortest of those within a few pixels, since a long one can be clicked elsewhere.
   * @param {number} x @returns {Episode | undefined}
   */
  episodeAt(x) {
    const near = this.episodes().filter(({ start, end }) => this.x(start) - 4 <= x && x <= this.x(end) + 4);
    return near.sort((a, b) => a.end - a.start - (b.end - b.start))[0];
  }

  /** @param {PointerEvent} event */
  release({ offsetX, offsetY, pointerType }) {
    const [from, x, isTouch] = [this.dragFrom, clamp(offsetX, this.left, this.right), pointerType === "touch"];
    this.dragFrom = undefined;
    if (from === undefined) return;
    this.leave();
    const episode = this.episodeAt(x);
    if (Math.abs(x - from) > (isTouch ? 12 : 4)) {
      zoom({ start: this.time(Math.min(from, x)), end: this.time(Math.max(from, x)) });
    } else if (isTouch) this.hover(x, offsetY);
    else if (episode) chooseBand(episode);
  }

  /** @override @param {number} x @param {number} y */
  hover(x, y) {
    const at = clamp(x, this.left, this.right);
    for (const plot of timePlots()) plot.mark(this.dragFrom ?? at, at);
    super.hover(x, y);
    if (this.dragFrom !== undefined) this.mark(this.dragFrom, at);
    this.canvas.style.cursor = this.episodeAt(x) ? "pointer" : "";
  }

  /** @override */
  leave() {
    tooltip.hide();
    for (const plot of timePlots()) plot.cursor.hidden = true;
  }

  /** @override @param {KeyboardEvent} event */
  press(event) {
    const x = this.cursorX ?? (this.left + this.right) / 2;
    const [time, episode] = [this.time(x), this.episodeAt(x)];
    const scale = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    const shift = event.shiftKey && viewLength() * ({ ArrowLeft: -0.25, ArrowRight: 0.25 }[event.key] ?? 0);
    if (scale) zoom({ start: time - (time - view.start) * scale, end: time + (view.end - time) * scale }, true);
    else if (shift) zoom({ start: view.start + shift, end: view.end + shift }, true);
    else if (event.key === "0") reset();
    else if (event.key === "Enter" && episode) chooseBand(episode);
    else return super.press(event);
    this.leave();
    return true;
  }

  /** @override @param {number} x @param {number} y @returns {[string, TooltipRow[]]} */
  point(x, y) {
    const { bin, rows } = this.describe(this.time(x), y);
    const episode = this.episodeAt(x);
    const name = episode?.disk ? `Stall: ${episode.cause} on ${episode.disk}` : `Time lost: ${episode?.cause}`;
    if (episode) rows.push({ name, colour: "stall", shape: "block" });
    const length = bin ? bin.end - bin.start : viewLength() / 1000;
    const when = moment(bin?.start ?? this.time(x), Math.min(length, 1e6) || 1);
    return [bin ? `${when}, for ${briefDuration(length)}` : when, rows];
  }

  /** @override */
  paint() {
    // One fill, so that where episodes overlap the shade is no darker.
    const wash = new Path2D();
    for (const [from, to] of this.episodes().map(this.ends)) {
      wash.rect(from, this.top, Math.max(to - from, 2), this.bottom - this.top);
    }
    this.pen.fillStyle = colour("stall-wash");
    this.clipped(() => this.pen.fill(wash));
    const gaps = this.paintData();
    this.clipped(() => {
      this.hatch(gaps);
      const edges = marks.chosen ? this.ends(marks.chosen) : [];
      for (const x of edges) this.box(colour("stall"), x - 0.5, this.top, 1, this.bottom - this.top);
    });
    if (gaps.length) this.legend.append(legendItem({ name: this.gapName, colour: "hatch", shape: "hatched" }));
    this.timeTicks();
  }

  timeTicks() {
    // On a narrow chart, steps are small enough that two at least fall within it.
    const least = viewLength() * Math.min(130 / (this.right - this.left), 1 / 5);
    const step = (least > 1e9 && (CLOCK_STEPS.find((step) => step * 1e9 >= least) ?? 0) * 1e9) || roundUp(least);
    const first = Math.ceil((data.origin + view.start) / step) * step - data.origin;
    const times = Array.from({ length: Math.floor((view.end - first) / step) + 1 }, (_, at) => first + at * step);
    this.xTicks(times.map((time) => [this.x(time), moment(time, step)]));
  }

  /**
   * Never too narrow to see.
   * @param {Span} span @param {string | CanvasPattern} style @param {number} top @param {number} bottom
   */
  band(span, style, top, bottom) {
    const [from, to] = this.ends(span);
    this.box(style, from, top, Math.max(to - from, 2), bottom - top);
  }

  /** @param {Span[]} gaps */
  hatch(gaps) {
    const tile = element("canvas", { width: 8, height: 8 });
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.strokeStyle = colour("hatch");
    pen.stroke(new Path2D("M-1 9L9 -1M-1 1L1 -1M7 9L9 7"));
    const pattern = this.pen.createPattern(tile, "repeat") ?? "";
    for (const gap of gaps) {
      this.band(gap, pattern, this.top, this.bottom);
      this.band(gap, colour("hatch"), this.bottom - 3, this.bottom);
    }
  }
}

// Figures against time, as lines or stacked.
import { TimePlot } from "./axis.js";
import { binAt, gapRows } from "./bins.js";
import { colour, legendItem } from "./dom.js";
import { extremes, SIZE_UNITS, sumOf, throughput } from "./units.js";

/** @typedef {import("./data.js").Span & {isGap: boolean, value: number | null}} Point A null is unknown. */
/** @typedef {import("./dom.js").Styled & {points: Point[], isThinned?: boolean}} Series */

/**
 * @typedef {object} LineOptions
 * @property {import("./units.js").Format} format
 * @property {number} [height]
 * @property {number} [least] The y axis reaches at least this.
 * @property {boolean} [isLatency]
 * @property {boolean} [isStacked] The series then have points at the same times.
 * @property {boolean} [isOfHost] A gap is time in which no reading was made, and is no loss.
 */

/** @type {(bins: import("./bins.js").Bin[], value: (bin: import("./bins.js").Bin) => number | null) => Point[]} */
export const pointsOf = (bins, value) => bins.map((bin) => ({ ...bin, value: value(bin) }));

export class Lines extends TimePlot {
  /** @type {Series[]} */
  series = [];

  /**
   * @param {HTMLElement} parent @param {string} name @param {string} title
   * @param {(pixels: number) => Series[]} inView @param {LineOptions} options
   */
  constructor(parent, name, title, inView, options) {
    super(parent, name, title, options.height ?? 104);
    this.inView = inView;
    this.options = options;
    if (options.isOfHost) this.gapName = "no reading";
  }

  /** @param {(value: number) => number} _y */
  annotate(_y) {}

  /** @override */
  paintData() {
    const { format, isLatency, isStacked, least = 0 } = this.options;
    this.series = this.inView(this.right - this.left).map((it) => (isStacked ? { ...it, shape: "block" } : it));
    this.legend.replaceChildren(...this.series.map(legendItem));
    const tops = this.series.map(({ points }, layer) =>
      points.map(({ value }, at) => {
        const beneath = this.series.slice(0, isStacked ? layer : 0).map(({ points }) => points[at].value ?? 0);
        return value === null ? null : value + sumOf(beneath);
      }),
    );
    const [lowest, highest] = extremes(tops.flat().filter((value) => value !== null));
    const most = Math.max(highest, least);
    const unit = format === throughput ? Object.values(SIZE_UNITS).findLast((size) => size * 2 <= most) : 1;
    const y = isLatency
      ? this.latencyAxis(Math.max(Math.min(lowest, most), 1) / 1.5, Math.max(most, 1) * 1.5)
      : this.linearAxis(most, format, unit);
    this.clipped(() => {
      for (const [layer, series] of [...this.series.entries()].reverse()) this.line(series, tops[layer], y);
      this.annotate(y);
    });
    return this.series.slice(0, isStacked ? 1 : undefined).flatMap(({ points }) => points.filter((it) => it.isGap));
  }

  /** @param {Series} series @param {(number | null)[]} tops @param {(value: number) => number} y */
  line(series, tops, y) {
    const [line, area] = [new Path2D(), new Path2D()];
    for (const [at, top] of tops.entries()) {
      if (top === null) continue;
      const [[from, to], height] = [this.ends(series.points[at]), y(top)];
      (tops[at - 1] ?? null) === null ? line.moveTo(from, height) : line.lineTo(from, height);
      line.lineTo(to, height);
      area.rect(from, height, to - from, this.bottom - height);
    }
    const { isLatency, isStacked } = this.options;
    if (!isLatency && !series.dash) {
      Object.assign(this.pen, { fillStyle: colour(series.colour ?? "ink"), globalAlpha: isStacked ? 1 : 0.13 });
      this.pen.fill(area);
      this.pen.globalAlpha = 1;
    }
    if (!isStacked) this.stroke(line, series, 1.4);
  }

  /** @override @param {number} time */
  describe(time) {
    const { format, isLatency, isOfHost } = this.options;
    const points = this.series.map(({ points }) => binAt(points, time));
    const rows = this.series.map((series, at) => {
      const { value = null, isGap = false } = points[at] ?? {};
      const bound = (isGap || series.isThinned) && !isLatency ? "≥" : "";
      return { ...series, value: value === null ? "-" : bound + format(value) };
    });
    const gap = points.find((point) => point?.isGap);
    return { bin: points.find(Boolean), rows: [...rows, ...gapRows(gap, isOfHost ? "No reading here" : undefined)] };
  }
}

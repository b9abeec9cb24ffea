// Latency against percentile, with as much room from p99 to p99.9 as from p90 to p99.
import { Bin } from "./bins.js";
import { data } from "./data.js";
import { colour, element, legendItem } from "./dom.js";
import { Plot } from "./plot.js";
import { briefDuration, count, extremes } from "./units.js";

/** @param {number} nines */
function percentile(nines) {
  const decimals = Math.max(0, Math.ceil(nines - 1e-9) - 1);
  return `p${Number((100 - 100 * 10 ** -nines).toFixed(decimals))}`;
}

export class Tails extends Plot {
  /**
   * @param {HTMLElement} parent @param {string} name @param {string} title
   * @param {(import("./dom.js").Styled & {latencies: number[]})[]} curves
   */
  constructor(parent, name, title, curves) {
    super(parent, name, title, 240);
    this.curves = curves;
    this.last = Math.max(1, ...curves.map(({ latencies }) => latencies.length - 1));
    this.legend.append(...curves.map(legendItem));
  }

  /** @param {number} point */
  x = (point) => this.left + ((this.right - this.left) * point) / this.last;

  /** @override */
  paint() {
    const [least, most] = extremes(this.curves.flatMap(({ latencies }) => latencies.map((ns) => Math.max(ns, 1000))));
    const y = this.latencyAxis(least / 1.3, most * 1.3);
    const nines = [0, Math.log10(2), ...Array.from({ length: this.last / data.pointsPerNine }, (_, at) => at + 1)];
    this.xTicks(nines.map((at) => [this.x(at * data.pointsPerNine), at ? percentile(at) : "min"]));
    for (const curve of this.curves) {
      const line = new Path2D();
      for (const [point, ns] of curve.latencies.entries()) line.lineTo(this.x(point), y(ns));
      this.stroke(line, curve, 2);
      const last = curve.latencies.length - 1;
      this.box(colour(curve.colour ?? "ink"), this.x(last) - 3, y(curve.latencies[last]) - 3, 6, 6);
    }
  }

  /** @override @param {number} x @returns {[string, import("./dom.js").TooltipRow[]]} */
  point(x) {
    const point = Math.round((this.last * (x - this.left)) / (this.right - this.left));
    const rows = this.curves.map((curve) => ({
      ...curve,
      value: point < curve.latencies.length ? `≈${briefDuration(curve.latencies[point])}` : "too few requests",
    }));
    return [percentile(point / data.pointsPerNine), rows];
  }
}

/**
 * What a panel's curves and split leave out, as paragraphs.
 * @param {import("./data.js").Panel} panel @param {string} name
 */
export function untold({ tracks, isThinned }, name) {
  const all = new Bin(tracks[0]);
  const [unfinished, oldest] = [all.sum("unfinished"), briefDuration(all.most("oldest"))];
  const notes = [
    unfinished && `▲ ${count(unfinished)} unfinished, in flight for up to ${oldest}, and left out here.`,
    isThinned && "Recording filters dropped rows, so this is of the kept requests alone.",
  ];
  return notes.filter(Boolean).map((note) => element("p", { className: "doubt" }, `${name}: ${note}`));
}

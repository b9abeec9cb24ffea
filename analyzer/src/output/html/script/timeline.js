// The charts of a report's timeline.
import { view, viewLength } from "./axis.js";
import { binsOf } from "./bins.js";
import { grouped } from "./breakdowns.js";
import { figuresOf, isIn, lengthOf, rateOf, slicesOver, spanOf } from "./cells.js";
import { data } from "./data.js";
import { chooser, legendItem } from "./dom.js";
import { Lines, pointsOf } from "./lines.js";
import { briefRate, percent, sumOf, throughput } from "./units.js";

/** @typedef {import("./data.js").Figure} Figure */
/** @typedef {import("./data.js").Episode} Episode */
/** @typedef {import("./lines.js").Series} Series */

/** @type {Record<string, {colour: string, dash?: boolean}>} */
export const OPS = {
  read: { colour: "blue" },
  write: { colour: "orange" },
  flush: { colour: "purple", dash: true },
  discard: { colour: "blue", dash: true },
  zeroes: { colour: "orange", dash: true },
  passthrough: { colour: "muted" },
  other: { colour: "muted", dash: true },
};

const LINE_STYLES = [OPS.read, OPS.discard, OPS.write, OPS.flush];
/** The last is for all that have none of their own. */
const LAYER_COLOURS = ["blue", "orange", "purple", "good", "ink", "axis"];

/** @param {HTMLElement} parent @param {import("./data.js").Panel} panel */
export function loadCharts(parent, { tracks, hasDepths, isThinned }) {
  /** @type {(figures: Figure[]) => (pixels: number) => Series[]} */
  const rates = (figures) => (pixels) => {
    const bins = binsOf(tracks, pixels);
    const series = ["read", "write", "other"].map((name, at) => {
      return { ...OPS[name], name, isThinned, points: pointsOf(bins, (bin) => bin.rate(figures[at])) };
    });
    const used = series.filter((_, at) => tracks[0][figures[at]].some(Boolean));
    return used.length ? used : series.slice(0, 2);
  };
  /** @param {number} pixels */
  const depths = (pixels) => {
    const bins = binsOf(tracks, pixels);
    return [
      { name: "in the block layer", colour: "purple", points: pointsOf(bins, (bin) => bin.mean("inKernel")) },
      { name: "on the device", colour: "ink", dash: true, points: pointsOf(bins, (bin) => bin.mean("onDevice")) },
    ].filter((_, at) => hasDepths[at]);
  };
  new Lines(parent, "iops", "IOPS", rates(["reads", "writes", "others"]), { format: briefRate });
  new Lines(parent, "throughput", "Throughput", rates(["readBytes", "writtenBytes", "otherBytes"]), {
    format: throughput,
  });
  if (hasDepths.includes(true)) new Lines(parent, "depth", "Mean queue depth", depths, { format: briefRate });
}

/**
 * The heaviest layers each alone, and the rest as one.
 * @template T
 * @param {{name: string, weight: number, part: T}[]} layers
 */
function heaviest(layers) {
  const ranked = layers.toSorted((a, b) => b.weight - a.weight).filter(({ weight }, at) => weight || !at);
  const own = ranked.length > LAYER_COLOURS.length ? LAYER_COLOURS.length - 1 : ranked.length;
  const kept = ranked.slice(0, own).map(({ name, part }) => ({ name, parts: [part] }));
  if (own < ranked.length) kept.push({ name: "all others", parts: ranked.slice(own).map(({ part }) => part) });
  return kept.map((layer, at) => ({ ...layer, colour: LAYER_COLOURS[at] }));
}

/** @param {HTMLElement} parent @param {import("./data.js").Steps} track */
export function stepChart(parent, { id, title, names, isOfHost, isStacked, steps }) {
  const all = steps.map(([start, end, ...values]) => ({ start, end, values, isGap: !values.length }));
  const weighed = names.map((name, part) => ({ name, part, weight: sumOf(all.map((it) => it.values[part] ?? 0)) }));
  const styles = isStacked ? LAYER_COLOURS.map((colour) => ({ colour })) : LINE_STYLES;
  const lines = isOfHost ? names.map((name, at) => ({ ...styles[at], name, parts: [at] })) : heaviest(weighed);
  /** @param {number} pixels */
  const inView = (pixels) => {
    /** @type {(typeof all)[]} */
    const runs = [];
    for (const step of all.filter(({ start, end }) => end > view.start && start < view.end)) {
      const run = runs.at(-1);
      const hasRoom = run && run[0].isGap === step.isGap && step.start - run[0].start < (4 * viewLength()) / pixels;
      hasRoom ? run.push(step) : runs.push([step]);
    }
    return lines.map((line) => ({ ...line, points: runs.map((run) => meanOf(run, line.parts)) }));
  };
  const options = { format: isOfHost ? percent : briefRate, least: isOfHost ? 1 : 0, isStacked, isOfHost };
  new Lines(parent, id, title, inView, { ...options, height: id === "waits" ? 140 : undefined });
}

/** @param {(import("./data.js").Span & {values: number[], isGap: boolean})[]} run @param {number[]} parts */
function meanOf(run, parts) {
  const [start, end] = [run[0].start, run[run.length - 1].end];
  const areas = run.flatMap((it) => parts.map((part) => (it.values[part] ?? Number.NaN) * (it.end - it.start)));
  const mean = sumOf(areas) / (end - start);
  return { start, end, isGap: run[0].isGap, value: Number.isNaN(mean) ? null : mean };
}

/** One disk's load by comm, with the ceilings that it reached. */
export class Submitted extends Lines {
  /**
   * @param {HTMLElement} parent @param {import("./data.js").Panel} panel
   * @param {import("./data.js").Breakdown} breakdown @param {Episode[]} episodes
   */
  constructor(parent, panel, breakdown, episodes) {
    super(parent, "submitted", `Load on ${panel.label} by submitter`, () => this.layers(), {
      format: briefRate,
      height: 140,
    });
    this.breakdown = breakdown;
    this.isThinned = panel.isThinned;
    this.ownEpisodes = episodes;
    this.comms = grouped(breakdown, ["disk", "comm"]).filter(({ names }) => names[0] === panel.disk);
    this.measure = chooser("measure", "In", ["IOPS", "bytes a second"], () => this.draw());
    this.caption.append(this.measure.label);
  }

  /** @param {Episode} [episode] Its ceiling decides between IOPS and bytes. */
  suit(episode) {
    const ceiling = episode?.ceiling ?? this.ownEpisodes?.find((it) => it.ceiling)?.ceiling;
    if (ceiling) this.measure.select.selectedIndex = Number("bytes_per_s" in ceiling);
  }

  isOfBytes = () => this.measure.select.selectedIndex === 1;

  ceilings = () =>
    this.episodes().flatMap((it) => {
      const value = it.ceiling?.[this.isOfBytes() ? "bytes_per_s" : "iops"];
      return value ? [{ ...it, value }] : [];
    });

  /** @override */
  paintData() {
    const least = 1.15 * Math.max(0, ...this.ceilings().map(({ value }) => value));
    this.options = { format: this.isOfBytes() ? throughput : briefRate, isStacked: true, least };
    return super.paintData();
  }

  /** @returns {Series[]} */
  layers() {
    const figure = this.isOfBytes() ? "bytes" : "rows";
    const shown = slicesOver(view);
    // A last slice without an end also holds what finished after the stop, so it has no true rate.
    if (!data.slices.options[shown.after] && shown.after > shown.first + 1) shown.after--;
    /** @type {import("./cells.js").Slices[]} A rate over a sliver would be a spike, so short slices are joined. */
    const runs = [];
    for (let first = shown.first; first < shown.after; first++) {
      const run = runs.at(-1);
      const isShort = run && [run, { first, after: shown.after }].some((it) => lengthOf(it) < viewLength() / 70);
      if (run && isShort) run.after++;
      else runs.push({ first, after: first + 1 });
    }
    const weighed = this.comms.map(({ names, lists }) => {
      return {
        name: names[1] === "-" ? "no task" : names[1],
        part: lists,
        weight: figuresOf(lists, (cell) => isIn(cell, shown))[figure],
      };
    });
    return heaviest(weighed).map((layer) => ({
      ...layer,
      isThinned: this.isThinned,
      points: runs.map((run) => ({
        ...spanOf(run),
        isGap: this.breakdown.isGap.slice(run.first, run.after).includes(true),
        value: rateOf(layer.parts.flat(), figure, run, this.breakdown),
      })),
    }));
  }

  /** @override @param {(value: number) => number} y */
  annotate(y) {
    const ceilings = this.ceilings();
    for (const ceiling of ceilings) {
      const [from, to] = this.ends(ceiling);
      this.stroke(new Path2D(`M${from} ${y(ceiling.value)}H${to}`), { colour: "ink", dash: true }, 2);
    }
    const [worst] = ceilings;
    if (!worst) return;
    const measured = this.options.format(worst.value) + (this.isOfBytes() ? "" : " IOPS");
    const name = `${worst.isShared ? "ceiling of two disks" : "ceiling"}: ${measured} on average`;
    this.legend.append(legendItem({ name, colour: "ink", dash: true }));
  }
}

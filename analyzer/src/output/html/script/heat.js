// Heat maps against time, and that of latency.
import { marks, TimePlot, view } from "./axis.js";
import { binAt, binsOf, gapRows } from "./bins.js";
import { data } from "./data.js";
import { colour, element, legendItem } from "./dom.js";
import { briefDuration, clamp, count, extremes } from "./units.js";

/** @typedef {import("./bins.js").Bin} Bin */
/** @typedef {import("./data.js").Panel & {stalls?: import("./data.js").Episode[]}} MappedPanel */

/** @param {number} row */
export const rowStart = (row) => 2 ** (row / data.rowsPerOctave);
/** @param {number} row */
export const rowRange = (row) =>
  `${row > data.lowestRow ? briefDuration(rowStart(row)) : 0} to ${briefDuration(rowStart(row + 1))}`;

export class HeatMap extends TimePlot {
  /** @type {Bin[]} */
  bins = [];
  /** @type {Map<number, number>[]} For each bin, the values by row. */
  cells = [];

  /**
   * @param {(row: number) => number} y Gives a row's lower edge.
   * @param {(value: number) => number} level Turns a cell's value into a number from 0 to 1.
   * @param {string[]} labels Of levels 0 and 1.
   */
  shade(y, level, [least, most]) {
    const channels = (/** @type {string} */ hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    const stops = [0, 1, 2, 3].map((at) => channels(colour(`heat-${at}`)));
    const style = (/** @type {number} */ level) => {
      const at = Math.min(Math.floor(level * 3), 2);
      return `rgb(${stops[at].map((from, channel) => from + (stops[at + 1][channel] - from) * (level * 3 - at))})`;
    };
    const snap = (/** @type {number} */ pixels) => Math.round(pixels * devicePixelRatio) / devicePixelRatio;
    this.clipped(() => {
      for (const [at, bin] of this.bins.entries()) {
        const [from, to] = this.ends(bin).map(snap);
        for (const [row, value] of this.cells[at]) {
          const [top, bottom] = [snap(y(row + 1)), snap(y(row))];
          this.box(style(level(value) || 0), from, top, Math.max(to - from, 1), Math.max(bottom - top, 1));
        }
      }
    });
    this.legend.replaceChildren(element("span", {}, least, element("i", { className: "ramp" }), most));
  }

  /**
   * A single request is the palest, yet still shows.
   * @param {(row: number) => number} y
   */
  shadeCounts(y, scaleTo = this.cells) {
    const [, most] = extremes([1, ...scaleTo.flatMap((cells) => [...cells.values()])]);
    this.shade(y, (value) => Math.log(value) / Math.log(most), ["1", `${count(most)} per cell`]);
  }
}

export class LatencyMap extends HeatMap {
  /**
   * @param {HTMLElement} parent @param {string} name @param {string} title @param {MappedPanel} panel
   * @param {MappedPanel[]} peers The axis and the shades span all of them, so that maps can be compared.
   */
  constructor(parent, name, title, panel, peers = [panel]) {
    super(parent, name, title, peers.length > 1 ? 170 : 210);
    this.top = 22;
    this.tracks = panel.tracks;
    this.peers = peers;
    this.ownEpisodes = panel.stalls;
    const whole = peers.map(({ tracks }) => tracks[0]);
    const used = whole.flatMap((track) => track.latencies).filter((cells) => cells.length > 1);
    const edges = used.flatMap((cells) => [rowStart(cells[0]), rowStart(cells[0] + cells.length - 1)]);
    const [least, most] = extremes([...edges, ...whole.flatMap((track) => track.oldest).filter((ns) => ns > 1000)]);
    this.least = least <= most ? least / 1.4 : 1e4;
    this.most = least <= most ? most * 1.4 : 1e8;
    this.rowPixels = (this.bottom - this.top) / Math.log2(this.most / this.least) / data.rowsPerOctave;
  }

  /** @override */
  paintData() {
    this.bins = binsOf(this.tracks, this.right - this.left);
    this.isCoarse = this.bins.length < Math.min(40, (this.right - this.left) / 24);
    this.cells = this.bins.map((bin) => bin.cells("latencies"));
    const y = this.latencyAxis(this.least, this.most);
    const allBins = this.peers.flatMap(({ tracks }) => binsOf(tracks, this.right - this.left));
    const allCells = allBins.map((bin) => bin.cells("latencies"));
    this.shadeCounts((row) => y(rowStart(row)), allCells);
    this.clipped(() => this.markEnd());
    this.flag("unfinished", "▲", (bin) => y(bin.most("oldest")));
    this.flag("errors", "✕", () => this.bottom - 8);
    this.clipped(() => this.nameStalls());
    return this.bins.filter((bin) => bin.isGap);
  }

  /** @param {import("./data.js").Figure} figure @param {string} sign @param {(bin: Bin) => number} y */
  flag(figure, sign, y) {
    const flagged = this.bins.filter((bin) => bin.sum(figure));
    for (const bin of flagged) {
      const x = clamp(this.x((bin.start + bin.end) / 2), this.left + 4, this.right - 4);
      this.label(sign, x, y(bin), "center", "ink");
    }
    if (flagged.length) this.legend.append(element("span", {}, `${sign} ${figure}`));
  }

  /** Blank would read as idle, or hung. */
  markEnd() {
    const start = this.tracks[0].end;
    const x = Math.max(this.x(start), this.left) + 6;
    if (x > this.right + 2) return;
    this.band({ start, end: view.end }, colour("grid"), this.top, this.bottom);
    if (x + this.pen.measureText("run ended").width < this.right) this.label("run ended", x, this.top + 10, "left");
    else this.legend.append(legendItem({ name: "run ended", colour: "grid", shape: "block" }));
  }

  nameStalls() {
    /** @type {number[][]} */
    const taken = [];
    for (const stall of this.episodes().sort((a, b) => Number(b === marks.chosen) - Number(a === marks.chosen))) {
      this.band(stall, colour("stall"), this.top - (stall === marks.chosen ? 6 : 4), this.top);
      const width = this.pen.measureText(stall.cause).width;
      const from = clamp(this.x(stall.start), this.left, this.right - width);
      if (taken.some(([start, end]) => from < end + 8 && start < from + width + 8)) continue;
      taken.push([from, from + width]);
      this.label(stall.cause, from, 8, "left", "stall");
    }
    if (taken.length)
      this.legend.append(
        legendItem({ name: data.runs ? "stall" : "stall or finding", colour: "stall", shape: "block" }),
      );
  }

  /** @override @param {number} time @param {number} y */
  describe(time, y) {
    const bin = binAt(this.bins, time);
    if (!bin) return { rows: [] };
    const ns = this.least * (this.most / this.least) ** ((this.bottom - y) / (this.bottom - this.top));
    const row = Math.floor(Math.log2(ns) * data.rowsPerOctave);
    const here = this.cells[this.bins.indexOf(bin)].get(row);
    const [timed, errors, unfinished] = [bin.sum("timed"), bin.sum("errors"), bin.sum("unfinished")];
    const rows = [
      here && { name: rowRange(row), value: count(here) },
      (timed || !bin.isGap) && { name: "requests timed", value: count(timed) },
      timed && { name: "mean", value: briefDuration(bin.sum("time") / timed) },
      timed && { name: "max", value: briefDuration(bin.most("longest")) },
      errors && { name: "errors", value: count(errors) },
      unfinished && { name: "unfinished", value: `${count(unfinished)}, ≥${briefDuration(bin.most("oldest"))}` },
    ];
    return { bin, rows: [...rows.filter((row) => typeof row === "object"), ...gapRows(bin)] };
  }
}

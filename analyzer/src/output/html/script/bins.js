// From a track's columns to bins that are a few pixels wide.
import { view, viewLength } from "./axis.js";
import { data } from "./data.js";
import { clamp, roundUp, sumOf } from "./units.js";

/** @typedef {import("./data.js").Track} Track */
/** @typedef {import("./data.js").Figure} Figure */

// Where requests are few, bins are wider, or a rate would only flicker between none and one.
const PIXELS = { least: 3.5, most: 9 };
const ENOUGH_REQUESTS = 6;

/**
 * The bins in view, of the finest track that covers it. The first covers all the time.
 * @param {Track[]} tracks @param {number} pixels
 */
export function binsOf(tracks, pixels) {
  const covering = tracks.filter(({ start, end }) => start <= view.start + 1 && view.end <= end + 1);
  const track = covering.reduce((best, next) => (next.width < best.width ? next : best), tracks[0]);
  const pixel = viewLength() / Math.max(pixels, 1);
  const [before, after] = [view.start, view.end].map((time) => Math.max(0, (time - track.start) / track.width));
  const requests = new Bin(track, Math.floor(before), Math.ceil(after)).sum("began");
  // Runs that are compared must have bins of one width.
  const enough = data.runs ? Infinity : (viewLength() * ENOUGH_REQUESTS) / requests;
  const wanted = clamp(enough, PIXELS.least * pixel, PIXELS.most * pixel);
  const stride = Math.ceil(roundUp(wanted) / track.width - 1e-9);
  const bins = [];
  for (let from = Math.floor(before / stride) * stride; from < track.gaps.length && from < after; from += stride) {
    // A rate over a sliver at the end would be a spike, so the bin before takes it in.
    const isLast = track.end - edgeOf(track, from + stride) < (stride * track.width) / 2;
    bins.push(new Bin(track, from, isLast ? track.gaps.length : from + stride));
    if (isLast) break;
  }
  return bins;
}

/** @type {(track: Track, column: number) => number} */
const edgeOf = (track, column) => Math.min(track.start + column * track.width, track.end);

/** @type {<T extends import("./data.js").Span>(bins: T[], time: number) => T | undefined} */
export const binAt = (bins, time) => bins.find(({ start, end }) => start <= time && time < end);

export class Bin {
  /** @param {Track} track */
  constructor(track, from = 0, to = track.gaps.length) {
    this.track = track;
    this.from = from;
    this.to = to;
    this.start = edgeOf(track, from);
    this.end = edgeOf(track, to);
    /** @type {boolean} */
    this.isGap = this.sum("gaps") > 0;
  }

  /** @param {Figure} figure */
  sum(figure) {
    return sumOf(this.track[figure].slice(this.from, this.to));
  }

  /** @param {Figure} figure */
  most(figure) {
    return Math.max(...this.track[figure].slice(this.from, this.to));
  }

  /**
   * For each nanosecond. Nothing, where rows are missing, is unknown and not zero.
   * @param {Figure[]} figures
   */
  mean(...figures) {
    const sum = sumOf(figures.map((figure) => this.sum(figure)));
    return (this.isGap && !sum) || this.end === this.start ? null : sum / (this.end - this.start);
  }

  /** @param {Figure[]} figures */
  rate(...figures) {
    const mean = this.mean(...figures);
    return mean && mean * 1e9;
  }

  /**
   * The value of each row that is used.
   * @param {import("./data.js").CellMap} map @param {(a: number, b: number) => number} combine
   * @returns {Map<number, number>}
   */
  cells(map, combine = (a, b) => a + b) {
    const cells = new Map();
    for (const [first, ...values] of this.track[map].slice(this.from, this.to)) {
      for (const [at, value] of values.entries()) {
        if (value) cells.set(first + at, combine(cells.get(first + at) ?? 0, value));
      }
    }
    return cells;
  }
}

/** @type {(bin?: {isGap: boolean}, name?: string) => import("./dom.js").TooltipRow[]} */
export const gapRows = (bin, name = "Data is missing here") =>
  bin?.isGap ? [{ name, colour: "hatch", shape: "hatched" }] : [];

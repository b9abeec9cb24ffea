// From a track's columns to bins that are a few pixels wide.

// Where requests are few, bins are wider, or a rate would only flicker between none and one.
const PIXELS = { least: 3.5, most: 9 };
const ENOUGH_REQUESTS = 6;

/** The bins in view, of the finest track that covers it. The first covers all the time. */
function binsOf(tracks, plot) {
  const covers = (track) => track.start <= view.start + 1 && view.end <= track.end + 1;
  const track = tracks.filter(covers).reduce((best, next) => (next.width < best.width ? next : best), tracks[0]);
  const pixel = viewLength() / Math.max(plot.right - plot.left, 1);
  const [before, after] = [view.start, view.end].map((time) => Math.max(0, (time - track.start) / track.width));
  const requests = new Bin(track, Math.floor(before), Math.ceil(after)).sum("began");
  // Runs that are compared must have bins of one width.
  const enough = data.runs ? Infinity : (viewLength() * ENOUGH_REQUESTS) / requests;
  const wanted = clamp(enough, PIXELS.least * pixel, PIXELS.most * pixel);
  const stride = Math.ceil(roundUp(wanted) / track.width - 1e-9);
  const edge = (column) => Math.min(track.start + column * track.width, track.end);
  const first = Math.max(0, Math.floor((view.start - track.start) / (stride * track.width)) * stride);
  const bins = [];
  for (let from = first; from < track.gaps.length && edge(from) < view.end; from += stride) {
    // A rate over a sliver at the end would be a spike, so the bin before takes it in.
    const isLast = track.end - edge(from + stride) < (stride * track.width) / 2;
    const to = isLast ? track.gaps.length : from + stride;
    bins.push(new Bin(track, from, to, edge(from), edge(to)));
    if (isLast) break;
  }
  return bins;
}

const binAt = (bins, time) => bins.find(({ start, end }) => start <= time && time < end);

class Bin {
  constructor(track, from, to, start, end) {
    Object.assign(this, { start, end, columns: (figure) => track[figure].slice(from, to) });
    this.isGap = this.sum("gaps") > 0;
  }

  sum = (figure) => this.columns(figure).reduce((sum, value) => sum + value, 0);
  most = (figure) => Math.max(...this.columns(figure));

  /** For each nanosecond. Nothing, where rows are missing, is unknown and not zero. */
  mean(...figures) {
    const sum = figures.reduce((sum, figure) => sum + this.sum(figure), 0);
    return (this.isGap && !sum) || this.end == this.start ? null : sum / (this.end - this.start);
  }

  rate(...figures) {
    const mean = this.mean(...figures);
    return mean && mean * 1e9;
  }

  /** A map from each row that is used to its value. */
  cells(figure, combine = (a, b) => a + b) {
    const cells = new Map();
    for (const [first, ...values] of this.columns(figure)) {
      values.forEach((value, at) => value && cells.set(first + at, combine(cells.get(first + at) ?? 0, value)));
    }
    return cells;
  }
}

const gapRows = (bin) => (bin?.isGap ? [{ name: "Data is missing here", colour: "hatch", shape: "hatched" }] : []);

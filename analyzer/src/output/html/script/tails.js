// Latency against percentile, with as much room from p99 to p99.9 as from p90 to p99.

function percentile(nines) {
  const decimals = Math.max(0, Math.ceil(nines - 1e-9) - 1);
  return `p${Number((100 - 100 * 10 ** -nines).toFixed(decimals))}`;
}

/** Each curve has a name, a colour and its latencies. */
class Tails extends Plot {
  constructor(parent, name, title, curves) {
    super(parent, name, title, 240);
    this.curves = curves;
    this.last = Math.max(1, ...curves.map(({ latencies }) => latencies.length - 1));
    this.legend.append(...curves.map(legendItem));
  }

  x = (point) => this.left + ((this.right - this.left) * point) / this.last;

  paint() {
    const [least, most] = extremes(this.curves.flatMap(({ latencies }) => latencies.map((ns) => Math.max(ns, 1000))));
    const y = this.latencyAxis(least / 1.3, most * 1.3);
    const nines = [0, Math.log10(2), ...Array.from({ length: this.last / data.pointsPerNine }, (_, at) => at + 1)];
    const ticks = nines.map((at) => [this.x(at * data.pointsPerNine), at ? percentile(at) : "min"]);
    this.xTicks(ticks.filter(([x], at) => at != 1 || x > this.left + 30));
    for (const curve of this.curves) {
      const line = new Path2D();
      curve.latencies.forEach((ns, point) => line.lineTo(this.x(point), y(ns)));
      this.stroke(line, curve, 2);
      const end = [this.x(curve.latencies.length - 1), y(curve.latencies.at(-1))];
      this.box(colour(curve.colour), end[0] - 3, end[1] - 3, 6, 6);
    }
  }

  point(x) {
    const point = Math.round((this.last * (x - this.left)) / (this.right - this.left));
    const value = ({ latencies }) => (point < latencies.length ? `≈${duration(latencies[point])}` : "too few requests");
    return [percentile(point / data.pointsPerNine), this.curves.map((curve) => ({ ...curve, value: value(curve) }))];
  }
}

/** What a panel's curves and split leave out, as paragraphs. */
function untold({ tracks, isThinned }, name) {
  const all = new Bin(tracks[0], 0);
  const unfinished = all.sum("unfinished");
  const notes = [
    unfinished && `▲ ${count(unfinished)} unfinished, out for up to ${duration(all.most("oldest"))}, and left out here.`,
    isThinned && "Recording filters dropped rows, so this is of the kept requests alone.",
  ];
  return notes.filter(Boolean).map((note) => element("p", { className: "doubt" }, `${name}: ${note}`));
}

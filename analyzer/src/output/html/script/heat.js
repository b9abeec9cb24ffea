// Heat maps against time: of latency, and of sectors.

const rowStart = (row) => 2 ** (row / data.rowsPerOctave);
const rowRange = (row) => `${row > data.lowestRow ? duration(rowStart(row)) : 0} to ${duration(rowStart(row + 1))}`;
const extremes = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

class HeatMap extends TimePlot {
  /** `level` turns a cell's value into a number from 0 to 1, and `y` gives a row's lower edge. */
  shade(y, level, [least, most]) {
    const stops = [0, 1, 2, 3].map((at) => colour(`heat-${at}`).match(/\w\w/g).map((hex) => parseInt(hex, 16)));
    const style = (level) => {
      const at = Math.min(Math.floor(level * 3), 2);
      return `rgb(${stops[at].map((from, channel) => from + (stops[at + 1][channel] - from) * (level * 3 - at))})`;
    };
    const snap = (pixels) => Math.round(pixels * devicePixelRatio) / devicePixelRatio;
    this.clipped(() =>
      this.bins.forEach((bin, at) => {
        const [from, to] = [bin.start, bin.end].map((time) => snap(clamp(this.x(time), 0, this.right + 8)));
        for (const [row, value] of this.cells[at]) {
          const [top, bottom] = [snap(y(row + 1)), snap(y(row))];
          this.box(style(level(value) || 0), from, top, Math.max(to - from, 1), Math.max(bottom - top, 1));
        }
      }),
    );
    this.legend.replaceChildren(element("span", {}, least, element("i", { className: "ramp" }), most));
  }

  /** A single request is the palest, yet still shows. */
  shadeCounts(y, scaleTo = this.cells) {
    const [, most] = extremes([1, ...scaleTo.flatMap((cells) => [...cells.values()])]);
    this.shade(y, (value) => Math.log(value) / Math.log(most), ["1", `${count(most)} per cell`]);
  }
}

class LatencyMap extends HeatMap {
  top = 22;

  /** The axis and the shades span all of `peers`, so that maps can be compared. */
  constructor(parent, name, title, panel, peers = [panel]) {
    super(parent, name, title, peers.length > 1 ? 170 : 250);
    Object.assign(this, { tracks: panel.tracks, peerTracks: peers.map(({ tracks }) => tracks), ownStalls: panel.stalls });
    const whole = peers.map(({ tracks }) => tracks[0]);
    const used = whole.flatMap((track) => track.latencies).filter((cells) => cells.length > 1);
    const edges = used.flatMap((cells) => [rowStart(cells[0]), rowStart(cells[0] + cells.length - 1)]);
    const [least, most] = extremes([...edges, ...whole.flatMap((track) => track.oldest).filter((ns) => ns > 1000)]);
    this.range = least <= most ? [least / 1.4, most * 1.4] : [1e4, 1e8];
  }

  paintData() {
    this.bins = binsOf(this.tracks, this);
    this.cells = this.bins.map((bin) => bin.cells("latencies"));
    const y = this.latencyAxis(...this.range);
    const allBins = this.peerTracks.flatMap((tracks) => binsOf(tracks, this));
    this.shadeCounts((row) => y(rowStart(row)), allBins.map((bin) => bin.cells("latencies")));
    this.clipped(() => this.markEnd());
    this.flag("unfinished", "▲", (bin) => y(bin.most("oldest")));
    this.flag("errors", "✕", () => this.bottom - 8);
    this.clipped(() => this.nameStalls());
    return this.bins.filter((bin) => bin.isGap);
  }

  flag(figure, sign, y) {
    const flagged = this.bins.filter((bin) => bin.sum(figure));
    const x = (bin) => clamp(this.x((bin.start + bin.end) / 2), this.left + 4, this.right - 4);
    flagged.forEach((bin) => this.label(sign, x(bin), y(bin), "center", "ink"));
    if (flagged.length) this.legend.append(element("span", {}, `${sign} ${figure}`));
  }

  /** Blank would read as idle, or hung. */
  markEnd() {
    const start = this.tracks[0].end;
    if (this.x(start) > this.right - 4) return;
    this.band({ start, end: view.end }, colour("grid"), this.top, this.bottom);
    this.label("run ended", Math.max(this.x(start), this.left) + 6, this.top + 10, "left");
  }

  nameStalls() {
    const taken = [];
    for (const stall of this.stalls().filter(({ start, end }) => end >= view.start && start <= view.end)) {
      this.band(stall, colour("stall"), this.top - (stall == marks.chosen ? 6 : 4), this.top);
      const width = this.pen.measureText(stall.cause).width;
      const from = clamp(this.x(stall.start), this.left, this.right - width);
      if (taken.some(([start, end]) => from < end + 8 && start < from + width + 8)) continue;
      taken.push([from, from + width]);
      this.label(stall.cause, from, 8, "left", "stall");
    }
    if (taken.length) this.legend.append(legendItem({ name: "stall", colour: "stall", shape: "block" }));
  }

  describe(time, y) {
    const bin = binAt(this.bins, time);
    if (!bin) return { rows: [] };
    const [least, most] = this.range;
    const ns = least * (most / least) ** ((this.bottom - y) / (this.bottom - this.top));
    const row = Math.floor(Math.log2(ns) * data.rowsPerOctave);
    const [here, timed] = [this.cells[this.bins.indexOf(bin)].get(row), bin.sum("timed")];
    const rows = [
      here && { name: rowRange(row), value: count(here) },
      (timed || !bin.isGap) && { name: "requests timed", value: count(timed) },
      timed && { name: "mean", value: duration(bin.sum("time") / timed) },
      timed && { name: "max", value: duration(bin.most("longest")) },
      bin.sum("errors") && { name: "errors", value: count(bin.sum("errors")) },
      bin.sum("unfinished") && { name: "unfinished", value: `${count(bin.sum("unfinished"))}, ≥${duration(bin.most("oldest"))}` },
    ];
    return { bin, rows: [...rows.filter(Boolean), ...gapRows(bin)] };
  }
}

class SectorMap extends HeatMap {
  constructor(parent, { label, sectors }, ownStalls) {
    super(parent, "sector", `Where on ${label} requests started`, 240);
    Object.assign(this, { sectors, ownStalls });
    this.caption.append(
      chooser("sector-shade", "Shade by", ["requests", "slowest request"], (index) => {
        this.bySlowest = index == 1;
        this.draw();
      }),
    );
  }

  sector = (band) => this.sectors.first + band * this.sectors.each;

  paintData() {
    const bands = this.sectors.count;
    const y = (band) => this.bottom - ((this.bottom - this.top) * band) / bands;
    this.yTicks([0, 1, 2, 3, 4].map((at) => [y((at * bands) / 4), bytes(512 * this.sector((at * bands) / 4))]));
    this.bins = binsOf(this.sectors.tracks, this);
    this.cells = this.bins.map((bin) => (this.bySlowest ? bin.cells("slowest", Math.max) : bin.cells("requests")));
    const [low, high] = extremes(this.cells.flatMap((cells) => [...cells.values()]));
    if (this.bySlowest && low <= high) {
      this.shade(y, (row) => (row - low) / (high - low), [duration(rowStart(low)), duration(rowStart(high + 1))]);
    } else this.shadeCounts(y);
    return this.bins.filter((bin) => bin.isGap);
  }

  describe(time, y) {
    const bin = binAt(this.bins, time);
    if (!bin) return { rows: [] };
    const share = (this.bottom - (y ?? (this.top + this.bottom) / 2)) / (this.bottom - this.top);
    const band = clamp(Math.floor(share * this.sectors.count), 0, this.sectors.count - 1);
    const [requests, slowest] = [bin.cells("requests").get(band), bin.cells("slowest", Math.max).get(band)];
    const rows = [
      { name: "sectors", value: `${count(this.sector(band))} to ${count(this.sector(band + 1) - 1)}` },
      (requests || !bin.isGap) && { name: "requests", value: count(requests ?? 0) },
      slowest && { name: "slowest", value: rowRange(slowest) },
    ];
    return { bin, rows: [...rows.filter(Boolean), ...gapRows(bin)] };
  }
}

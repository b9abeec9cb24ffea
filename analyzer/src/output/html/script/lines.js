// Figures against time.

/** Each series has a name, a colour, bins(plot), and value(bin), which is null where it is unknown.
    One that isThinned lacks rows throughout. */
class Lines extends TimePlot {
  constructor(parent, name, title, series, options) {
    super(parent, name, title, options.height ?? 112);
    Object.assign(this, { series }, options);
  }

  paintData() {
    this.legend.replaceChildren(...this.series.map(legendItem));
    this.bins = this.series.map((series) => series.bins(this));
    const values = this.series.map((series, at) => this.bins[at].map(series.value));
    const known = values.flat().filter((value) => value !== null);
    const most = known.reduce((a, b) => Math.max(a, b), this.least ?? 0);
    const unit = this.format == throughput ? Object.values(SIZE_UNITS).findLast((size) => size * 2 <= most) : 1;
    const y = this.isLatency
      ? this.latencyAxis(Math.max(Math.min(...known, most), 1) / 1.5, Math.max(most, 1) * 1.5)
      : this.linearAxis(most, this.format, unit);
    this.clipped(() => this.series.forEach((series, at) => this.line(series, this.bins[at], values[at], y)));
    return [...new Set(this.bins.flat().filter((bin) => bin.isGap))];
  }

  line(series, bins, values, y) {
    const [line, area] = [new Path2D(), new Path2D()];
    bins.forEach((bin, at) => {
      if (values[at] === null) return;
      const [from, to] = [bin.start, bin.end].map((time) => clamp(this.x(time), 0, this.right + 8));
      const height = y(values[at]);
      (values[at - 1] ?? null) === null ? line.moveTo(from, height) : line.lineTo(from, height);
      line.lineTo(to, height);
      area.rect(from, height, to - from, this.bottom - height);
    });
    if (!this.isLatency && !series.dash) {
      Object.assign(this.pen, { fillStyle: colour(series.colour), globalAlpha: 0.13 });
      this.pen.fill(area);
      this.pen.globalAlpha = 1;
    }
    this.stroke(line, series, 1.4);
  }

  describe(time) {
    const bins = this.bins.map((bins) => binAt(bins, time));
    const row = (series, at) => {
      const value = bins[at] ? series.value(bins[at]) : null;
      const bound = (bins[at]?.isGap || series.isThinned) && !this.isLatency ? "≥" : "";
      return { ...series, value: value === null ? "-" : bound + this.format(value) };
    };
    return { bin: bins.find(Boolean), rows: [...this.series.map(row), ...gapRows(bins.find((bin) => bin?.isGap))] };
  }
}

// The heat map of where on a disk requests started.
import { binAt, binsOf, gapRows } from "./bins.js";
import { chooser, colour, legendItem } from "./dom.js";
import { HeatMap, rowRange, rowStart } from "./heat.js";
import { briefDuration, briefRate, clamp, count, extremes } from "./units.js";

export class SectorMap extends HeatMap {
  /**
   * @param {HTMLElement} parent @param {string} label @param {import("./data.js").Sectors} sectors
   * @param {import("./data.js").Episode[]} episodes
   */
  constructor(parent, label, sectors, episodes) {
    super(parent, "sector", `The sector of ${label} at which requests started`, 240);
    this.sectors = sectors;
    this.ownEpisodes = episodes;
    this.rowPixels = (this.bottom - this.top) / sectors.count;
    this.shading = chooser("sector-shade", "Shade by", ["requests", "slowest request"], () => this.draw());
    this.shading.select.selectedIndex = Number(episodes.some((episode) => episode.sectors));
    this.caption.append(this.shading.label);
  }

  /** @param {number} band */
  sector = (band) => this.sectors.first + band * this.sectors.each;
  /** @param {number} band */
  y = (band) => this.bottom - this.rowPixels * band;
  regions = () => this.episodes().flatMap((episode) => (episode.sectors ? [episode.sectors] : []));

  /** @override */
  paintData() {
    const [lowest, highest] = [this.sector(0), this.sector(this.sectors.count)];
    const spelled = highest < 1e8 ? count : (/** @type {number} */ sector) => `${briefRate(sector / 1e6)} M`;
    const bands = [0, 1, 2, 3, 4].map((at) => (at * this.sectors.count) / 4);
    this.yTicks(bands.map((band) => [this.y(band), spelled(this.sector(band))]));
    const bySlowest = this.shading.select.selectedIndex === 1;
    this.bins = binsOf(this.sectors.tracks, this.right - this.left);
    this.cells = this.bins.map((bin) => (bySlowest ? bin.cells("slowest", Math.max) : bin.cells("requests")));
    const [low, high] = extremes(this.cells.flatMap((cells) => [...cells.values()]));
    if (bySlowest && low <= high) {
      this.shade(this.y, (row) => (row - low) / (high - low), [low, high + 1].map(rowStart).map(briefDuration));
    } else this.shadeCounts(this.y);
    for (const region of this.regions()) {
      const [bottom, top] = region.map((sector) =>
        this.y((clamp(sector, lowest, highest) - lowest) / this.sectors.each),
      );
      for (const y of [top - 2, bottom + 1]) this.box(colour("stall"), this.left, y, this.right - this.left, 1.5);
      const name = `slow region: sectors ${region.join(" to ")}`;
      this.legend.append(legendItem({ name, colour: "stall" }));
      this.tag("slow region", this.left, top > this.top + 20 ? top - 11 : bottom + 11);
    }
    return this.bins.filter((bin) => bin.isGap);
  }

  /** @override @param {number} time @param {number} y */
  describe(time, y) {
    const bin = binAt(this.bins, time);
    if (!bin) return { rows: [] };
    const band = clamp(Math.floor((this.bottom - y) / this.rowPixels), 0, this.sectors.count - 1);
    const [first, last] = [this.sector(band), this.sector(band + 1) - 1];
    const [requests, slowest] = [bin.cells("requests").get(band), bin.cells("slowest", Math.max).get(band)];
    const rows = [
      { name: "sectors", value: `${count(first)} to ${count(last)}` },
      (requests || !bin.isGap) && { name: "requests", value: count(requests ?? 0) },
      slowest && { name: "slowest", value: rowRange(slowest) },
      this.regions().some(([low, high]) => low <= last && first <= high) && { name: "In the slow region" },
    ];
    return { bin, rows: [...rows.filter((row) => typeof row === "object"), ...gapRows(bin)] };
  }
}

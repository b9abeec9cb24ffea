// Lays each run of a comparison over the others, from its own start.
import { follow, followers } from "./address.js";
import { showTime } from "./axis.js";
import { binsOf } from "./bins.js";
import { data } from "./data.js";
import { byId } from "./dom.js";
import { showFlames } from "./flame.js";
import { LatencyMap } from "./heat.js";
import { Lines, pointsOf } from "./lines.js";
import { Tails, untold } from "./tails.js";
import { briefDuration, briefRate, throughput } from "./units.js";

// A dash tells the sides apart without colour.
const SIDES = { base: { colour: "blue", dash: true }, new: { colour: "orange" } };

const runs = (data.runs ?? []).map((run, at) => ({ ...data.panels[at], ...run, ...SIDES[run.side] }));

/**
 * @param {string} name @param {string} title @param {(bin: import("./bins.js").Bin) => number | null} value
 * @param {import("./lines.js").LineOptions} options
 */
function overlay(name, title, value, options, shown = runs) {
  /** @param {number} pixels */
  const inView = (pixels) => shown.map((run) => ({ ...run, points: pointsOf(binsOf(run.tracks, pixels), value) }));
  if (shown.length) new Lines(byId("load"), name, title, inView, options);
}

/** @param {{part: string}} run */
const measure = ({ part }) => (part === "device" ? "device time" : "latency");
const measured = [...new Set(runs.map(measure))].join(" or ");

const ofLatency = { format: briefDuration, isLatency: true, height: 150 };
overlay("mean", `Mean ${measured}`, (bin) => (bin.sum("timed") ? bin.sum("time") / bin.sum("timed") : null), ofLatency);
overlay("iops", "IOPS", (bin) => bin.rate("reads", "writes", "others"), { format: briefRate });
overlay("throughput", "Throughput", (bin) => bin.rate("readBytes", "writtenBytes", "otherBytes"), {
  format: throughput,
});
const withDepth = runs.filter(({ hasDepths }) => hasDepths[0]);
overlay("depth", "Mean queue depth", (bin) => bin.mean("inKernel"), { format: briefRate }, withDepth);

for (const run of runs.filter((run, at) => run.side !== runs[at - 1]?.side)) {
  new LatencyMap(byId("heat"), run.side, `${run.name}: ${measure(run)} of ${run.path}`, run, runs);
}

for (const op of new Set(runs.flatMap(({ tails }) => tails.map(({ op }) => op)))) {
  const curves = runs.flatMap((run) => run.tails.filter((tail) => tail.op === op).map((tail) => ({ ...run, ...tail })));
  new Tails(byId("tails"), `tail-${op}`, `${op}: ${measured} by percentile`, curves);
}

byId("untold").append(...runs.flatMap((run) => untold(run, run.name)));

// The analyzer lays the base and the new run end to end, as two slices.
showFlames({ first: 1, after: 2 }, { name: "in the base", slices: { first: 0, after: 1 }, scale: 1 });
followers.push(showTime);
follow();

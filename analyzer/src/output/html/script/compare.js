// Lays each run of a comparison over the others, from its own start.

const SIDES = { base: { colour: "blue" }, new: { colour: "orange" } };

const runs = data.panels.map((panel, at) => ({ ...panel, ...data.runs[at], ...SIDES[data.runs[at].side] }));
// A dash tells the sides apart without colour.
const styled = ({ name, colour, side, isThinned }) => ({ name, colour, isThinned, dash: side == "base" });

function overlay(name, title, value, options, shown = runs) {
  const series = shown.map((run) => ({ ...styled(run), value, bins: (plot) => binsOf(run.tracks, plot) }));
  if (series.length) new Lines(byId("load"), name, title, series, options);
}

const measure = ({ part }) => (part == "device" ? "device time" : "latency");
const measured = [...new Set(runs.map(measure))].join(" or ");

const meanLatency = (bin) => (bin.sum("timed") ? bin.sum("time") / bin.sum("timed") : null);
overlay("mean", `Mean ${measured}`, meanLatency, { format: duration, isLatency: true, height: 150 });
overlay("iops", "IOPS", (bin) => bin.rate("reads", "writes", "others"), { format: count });
overlay("throughput", "Throughput", (bin) => bin.rate("readBytes", "writtenBytes", "otherBytes"), { format: throughput });
const withDepth = runs.filter(({ hasDepths }) => hasDepths[0]);
overlay("depth", "Mean queue depth", (bin) => bin.mean("inKernel"), { format: count }, withDepth);

for (const run of runs.filter((run, at) => run.side != runs[at - 1]?.side)) {
  new LatencyMap(byId("heat"), run.side, `${run.name}: ${measure(run)} of ${run.path}`, run, runs);
}

for (const op of new Set(runs.flatMap(({ tails }) => tails.map(({ op }) => op)))) {
  const curves = runs.flatMap((run) => run.tails.filter((tail) => tail.op == op).map((tail) => ({ ...tail, ...styled(run) })));
  new Tails(byId("tails"), `tail-${op}`, `${op}: ${measured} by percentile`, curves);
}

byId("untold")?.append(...runs.flatMap((run) => untold(run, run.name)));

if (runs.length) byId("controls").append(resetButton);
zoom(WHOLE.start, WHOLE.end);

// Lays out the charts of a report, for the disk that is chosen.

const OPS = {
  read: { colour: "blue" },
  write: { colour: "orange" },
  flush: { colour: "purple", dash: true },
  discard: { colour: "blue", dash: true },
  zeroes: { colour: "orange", dash: true },
  passthrough: { colour: "muted" },
  other: { colour: "muted", dash: true },
};

function loadCharts(parent, { tracks, hasDepths, isThinned }) {
  const bins = (plot) => binsOf(tracks, plot);
  const rates = (figures) => {
    const series = ["read", "write", "other"].map((name, at) => ({
      ...OPS[name],
      name,
      bins,
      isThinned,
      value: (bin) => bin.rate(figures[at]),
    }));
    const used = series.filter((_, at) => tracks[0][figures[at]].some(Boolean));
    return used.length ? used : series.slice(0, 2);
  };
  new Lines(parent, "iops", "IOPS", rates(["reads", "writes", "others"]), { format: count });
  new Lines(parent, "throughput", "Throughput", rates(["readBytes", "writtenBytes", "otherBytes"]), { format: throughput });
  const depths = [
    { name: "in the block layer", colour: "purple", bins, value: (bin) => bin.mean("inKernel") },
    { name: "on the device", colour: "ink", dash: true, bins, value: (bin) => bin.mean("onDevice") },
  ].filter((_, at) => hasDepths[at]);
  if (depths.length) new Lines(parent, "depth", "Mean queue depth", depths, { format: count });
}

const stallsOf = (panel) => data.stalls.filter(({ panels }) => panels.includes(data.panels.indexOf(panel)));

function showPanel(index) {
  const panel = data.panels[index];
  const emptied = (id) => (byId(id).replaceChildren(), byId(id));
  const of = data.part == "device" ? "Device time" : "Latency";
  marks.stalls = stallsOf(panel);
  if (byId("disk")) byId("disk").selectedIndex = index;
  const isTimed = panel.tails.length || panel.tracks[0].oldest.some(Boolean);
  if (isTimed) new LatencyMap(emptied("heat"), "latency", `${of} by start time: ${panel.label}`, panel);
  else emptied("heat").append(element("p", { className: "note" }, `${panel.label}: no request has a known latency.`));
  loadCharts(emptied("load"), panel);
  const curves = panel.tails.map((tail) => ({ ...tail, ...OPS[tail.op], name: tail.op }));
  emptied("tails");
  if (curves.length) new Tails(byId("tails"), "tail", `${of} by percentile: ${panel.label}`, curves);
  byId("tails").append(...untold(panel, panel.label));
  // Sectors of different disks cannot share an axis.
  const located = panel.sectors ? panel : data.panels.find(({ sectors }) => sectors);
  if (located) new SectorMap(emptied("sector-map"), located, stallsOf(located));
}

marks.choose = (stall) => {
  const index = data.stalls.indexOf(stall);
  marks.chosen = stall;
  document.querySelectorAll("#evidence article").forEach((account, at) => (account.hidden = at != index));
  if (!stall) return redraw();
  if (!marks.stalls.includes(stall)) showPanel(stall.panels[0] ?? 0);
  const margin = stall.end - stall.start;
  zoom(Math.max(stall.start - margin, 0), Math.min(stall.end + margin, WHOLE.end));
};

for (const button of document.querySelectorAll("#evidence button")) button.onclick = () => marks.choose(null);

for (const button of document.querySelectorAll("[data-stall]")) {
  button.onclick = () => {
    const stall = data.stalls[button.dataset.stall];
    showPanel(stall.panels[0] ?? 0);
    marks.choose(stall);
    byId("timeline").scrollIntoView();
    document.querySelector("#timeline canvas").focus({ preventScroll: true });
  };
}

if (data.panels.length > 1) {
  const labels = data.panels.map(({ label }) => label);
  byId("controls").append(chooser("disk", "Disk", labels, (index) => (showPanel(index), marks.choose(null))));
}
if (data.panels.length) showPanel(0);
for (const { id, title, names, isPercent, steps } of data.tracks) {
  const styles = [{ colour: "blue" }, { colour: "blue", dash: true }, { colour: "orange" }, { colour: "purple", dash: true }];
  const all = steps.map(([start, end, ...values]) => ({ start, end, values, isGap: !values.length }));
  const bins = () => all.filter(({ start, end }) => end > view.start && start < view.end);
  const series = names.map((name, at) => ({ ...styles[at], name, bins, value: (bin) => bin.values[at] ?? null }));
  new Lines(byId("tracks"), id, title, series, { format: isPercent ? percent : count, least: 1 });
}
if (byId("range")) byId("controls").append(resetButton);
zoom(WHOLE.start, WHOLE.end);

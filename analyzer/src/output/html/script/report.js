// Lays out a report, and narrows all of it to what the reader chooses.
import { choice, choose, follow, followers } from "./address.js";
import { marks, showTime, view } from "./axis.js";
import { showBreakdowns } from "./breakdowns.js";
import { lengthOf, normalBeside, optionsOf, slicesOver, spanOf } from "./cells.js";
import { data } from "./data.js";
import { allOf, byId, chooser, element, note, visit } from "./dom.js";
import { showFlames } from "./flame.js";
import { LatencyMap } from "./heat.js";
import { SectorMap } from "./sectors.js";
import { showSlowest } from "./slowest.js";
import { Tails, untold } from "./tails.js";
import { loadCharts, OPS, Submitted, stepChart } from "./timeline.js";
import { duration, period } from "./units.js";

/** @typedef {import("./data.js").Panel} Panel */

const diskLabels = data.panels.map(({ label }) => label);
const diskChooser = chooser("disk", "Disk", diskLabels, (disk) => choose({ span: choice().span, disk }));
if (data.panels.length > 1) byId("controls").prepend(diskChooser.label);

/** @type {{panel?: Panel, submitted?: Submitted, episode?: number, tables?: string}} What need not be made again. */
const drawn = {};

/** @param {Panel} panel */
const episodesOf = (panel) => data.episodes.filter(({ panels }) => panels.includes(data.panels.indexOf(panel)));

/** @param {Panel} panel */
function showPanel(panel) {
  for (const id of ["submitted", "heat", "load", "tails", "sector-map"]) byId(id).replaceChildren();
  const of = data.part === "device" ? "Device time" : "Latency";
  const isTimed = panel.tails.length || panel.tracks[0].oldest.some(Boolean);
  if (isTimed) new LatencyMap(byId("heat"), "latency", `${of} by start time: ${panel.label}`, panel);
  else byId("heat").append(note(`${panel.label}: no request has a known latency.`));
  loadCharts(byId("load"), panel);
  const curves = panel.tails.map((tail) => ({ ...tail, ...OPS[tail.op], name: tail.op }));
  if (curves.length) new Tails(byId("tails"), "tail", `${of} by percentile: ${panel.label}`, curves);
  byId("tails").append(...untold(panel, panel.label));
  // Neither the sectors nor the ceilings of different disks can share an axis.
  const single = [panel, ...data.panels].find(({ disk }) => disk !== null);
  const breakdown = data.breakdowns.find(({ id }) => id === "block");
  if (single && breakdown) drawn.submitted = new Submitted(byId("submitted"), single, breakdown, episodesOf(single));
  const located = [panel, ...data.panels].find(({ sectors }) => sectors);
  if (located?.sectors) new SectorMap(byId("sector-map"), located.label, located.sectors, episodesOf(located));
}

function showCharts() {
  const { disk, episode } = choice();
  const chosen = data.episodes[episode ?? -1];
  const index = disk ?? chosen?.panels[0] ?? 0;
  const panel = data.panels[index];
  marks.episodes = panel ? episodesOf(panel) : data.episodes;
  diskChooser.select.selectedIndex = index;
  if (panel !== drawn.panel) showPanel(panel);
  if (panel !== drawn.panel || episode !== drawn.episode) drawn.submitted?.suit(chosen);
  Object.assign(drawn, { panel, episode });
  for (const [at, account] of allOf("#evidence article").entries()) account.hidden = at !== episode;
  for (const button of allOf("[data-episode]")) button.ariaPressed = String(Number(button.dataset.episode) === episode);
  showTime();
}

function showTables() {
  const { span, episode } = choice();
  // A finding's command goes on to the next millisecond, so an episode's last instant must count.
  const slices = slicesOver(span || !marks.chosen ? view : { start: marks.chosen.start, end: marks.chosen.end + 1 });
  const isNarrowed = lengthOf(slices) < data.length;
  const key = JSON.stringify([slices, episode, Boolean(span)]);
  if (key === drawn.tables) return;
  drawn.tables = key;
  const normal = normalBeside(isNarrowed ? slices : undefined);
  const scope = `${period(spanOf(slices))}, ${duration(lengthOf(slices))}`;
  const words = [
    isNarrowed
      ? `${scope}${span ? ": the chosen time, widened to the page's slices" : ""}.`
      : `The whole time: ${scope}.`,
    normal &&
      `“Normally” is ${period(spanOf(normal))}, the longest stretch with no warning ` +
        `(${optionsOf(normal).trim()}), with totals scaled to this length.`,
    !normal && (isNarrowed || marks.chosen) && "The recording has no normal time to set beside it.",
  ];
  for (const place of allOf(".scope")) place.replaceChildren(words.filter(Boolean).join(" "));
  showBreakdowns(slices, normal);
  showSlowest(slices, normal, marks.chosen?.victim);
  showFlames(slices, normal && { name: "normally", slices: normal, scale: lengthOf(slices) / lengthOf(normal) });
  showFixedParts(isNarrowed, span ? undefined : episode);
}

/**
 * Some parts are made by the analyzer, for the whole time and perhaps for an episode's.
 * @param {boolean} isNarrowed @param {number} [episode]
 */
function showFixedParts(isNarrowed, episode) {
  for (const whole of allOf(".whole")) {
    const others = allOf("[data-during]", whole.parentElement ?? whole);
    for (const other of others) other.hidden = Number(other.dataset.during) !== episode;
    whole.hidden = others.some((other) => !other.hidden);
  }
  for (const warning of allOf(".not-narrowed")) warning.hidden = !isNarrowed;
}

for (const whole of allOf(".whole")) {
  whole.prepend(element("p", { className: "doubt not-narrowed" }, "Not narrowed: this part is of the whole time."));
}
for (const part of allOf("[data-during]")) part.prepend(note(`${period(data.episodes[Number(part.dataset.during)])}.`));
for (const button of allOf("[data-episode]")) {
  button.onclick = () => {
    choose({ episode: Number(button.dataset.episode) });
    visit(byId("timeline"));
  };
}
for (const track of data.tracks) stepChart(byId(track.id === "waits" ? "lost" : "tracks"), track);
followers.push(showCharts, showTables);
follow();

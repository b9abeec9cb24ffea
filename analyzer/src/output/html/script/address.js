// The reader's choice. It lives in the address, so that a link, a reload and Back all keep it.
import { data } from "./data.js";
import { byId, element, tooltip } from "./dom.js";

/** @typedef {{episode?: number, disk?: number, span?: import("./data.js").Span}} Choice */

const OFFSET = data.offset ?? data.origin;

/** @returns {Choice} */
export function choice() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [episode, disk, from, to] = ["show", "disk", "from", "to"].map((key) => parseFloat(fields.get(key) ?? ""));
  const [start, end] = [from, to].map((seconds) => Math.round(seconds * 1e9) - OFFSET);
  return {
    episode: data.episodes?.[episode] && episode,
    disk: data.panels[disk] && disk,
    span: start < end && Number.isFinite(end - start) ? { start, end } : undefined,
  };
}

/** @type {(() => void)[]} Each is called in turn when the choice has changed. */
export const followers = [];
/** @type {(() => void)[]} Each undoes something that the address does not hold. */
export const resetters = [() => tooltip.hide()];

export function follow() {
  for (const follower of followers) follower();
}

/**
 * @param {Choice} next
 * @param {boolean} [isSmallStep] Back need not return to each of a run of small steps.
 */
export function choose({ episode, disk, span }, isSmallStep = false) {
  const [from, to] = span ? [span.start, span.end].map((ns) => `${Math.round(OFFSET + ns) / 1e9}s`) : [];
  const fields = Object.entries({ show: episode, disk, from, to }).filter(([, value]) => value !== undefined);
  const hash = fields.map((field) => field.join("=")).join("&");
  if (hash === location.hash.slice(1)) return;
  history[isSmallStep && history.state ? "replaceState" : "pushState"](isSmallStep, "", `#${hash}`);
  follow();
}

export function reset() {
  for (const resetter of resetters) resetter();
  choose({ disk: choice().disk });
}

addEventListener("popstate", follow);
addEventListener("keydown", ({ key }) => key === "Escape" && reset());
byId("controls").append(
  element("span", { id: "chosen", role: "status" }),
  element("button", { id: "reset", onclick: reset, title: "Escape" }, "Reset"),
);

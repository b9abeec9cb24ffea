// Numbers and times, written as the text views write them.
import { data } from "./data.js";

/** @typedef {(value: number) => string} Format */

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @type {(values: number[]) => number} */
export const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

/** @type {(values: number[]) => number[]} */
export const extremes = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

/**
 * Rounds an exact half to the even digit, as Rust does.
 * @param {number} value @param {number} decimals
 */
function fixed(value, decimals) {
  const isHalf = (value * 2 ** (decimals + 1)) % 2 === 1;
  const scale = 10 ** decimals;
  return (isHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(decimals);
}

/** @type {Format} */
const threeDigits = (value) => fixed(value, Number(value < 99.95) + Number(value < 9.995));
/** @type {Format} */
export const count = (value) => Math.round(value).toLocaleString("en-US");
/** @type {Format} */
export const rate = (value) => (value < 99.95 ? threeDigits(value) : count(value));

/** @type {Record<string, number>} */
export const TIME_UNITS = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9 };
/** @type {Record<string, number>} */
export const SIZE_UNITS = Object.fromEntries(
  ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].map((unit, power) => [unit, 1024 ** power]),
);

/** @type {Format} */
export function duration(ns) {
  if (ns < 999.5) return ns ? `${Math.round(ns)} ns` : "0";
  const unit = ns < 999_500 ? "µs" : ns < 999_500_000 ? "ms" : "s";
  return `${threeDigits(ns / TIME_UNITS[unit])} ${unit}`;
}

/** @type {Format} */
export function bytes(size) {
  const [unit, each] = Object.entries(SIZE_UNITS).findLast(([, each]) => size >= each) ?? ["B", 1];
  return `${Number(fixed(Math.floor(size) / each, 1))} ${unit}`;
}

/** @type {Format} */
export const throughput = (value) => (value ? `${bytes(value)}/s` : "0");

/** @type {Format} */
export function share(part) {
  const whole = Math.round(100 * part);
  if (whole === 0 && part > 0) return "<1%";
  return whole === 100 && part < 1 ? ">99%" : `${whole}%`;
}

/**
 * Charts leave out the zeros that end a fraction.
 * @type {(format: Format) => Format}
 */
const brief = (format) => (value) =>
  format(value)
    .replace(/(\.\d*?)0+\b/, "$1")
    .replace(/\.(?!\d)/, "");
export const briefDuration = brief(duration);
export const briefRate = brief((value) => (value < 1 ? String(Number(value.toPrecision(2))) : rate(value)));
/** @type {Format} */
export const percent = (value) => `${briefRate(value)}%`;

/**
 * The next of 1, 2 and 5 times a power of ten.
 * @param {number} value
 */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => step * power >= value * (1 - 1e-9)) ?? 10);
}

/** @type {(ns: number, step: number) => string} */
export const seconds = (ns, step) => (ns / 1e9).toFixed(clamp(Math.ceil(9 - Math.log10(step) - 1e-9), 0, 9));

/**
 * A time on the axis, with the digits that tell times `step` apart.
 * @param {number} ns @param {number} step
 */
export function moment(ns, step) {
  // Cut short like a clock, not rounded.
  const unit = Math.min(10 ** Math.floor(Math.log10(step) + 1e-9), 1e9);
  const text = seconds(Math.floor((data.origin + ns + 0.5) / unit) * unit, step);
  if (!data.hasClock) return `+${text}s`;
  const [whole, ...fraction] = text.split(".");
  return [new Date(Number(whole) * 1000).toISOString().slice(11, 19), ...fraction].join(".");
}

/** @type {(span: import("./data.js").Span) => string} */
export function period({ start, end }) {
  const step = Math.min((end - start) / 100, 1e6) || 1;
  return `${moment(start, step)} to ${moment(end, step)}`;
}

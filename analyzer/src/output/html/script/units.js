// Numbers and times, written as the text views write them.

const data = JSON.parse(document.getElementById("data").textContent);

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const digits = (value) => String(Number(value.toPrecision(3)));
const count = (value) => (value < 99.95 ? digits(value) : Math.round(value).toLocaleString("en-US"));
const percent = (value) => `${digits(value)}%`;

const TIME_UNITS = { ns: 1, "µs": 1e3, ms: 1e6, s: 1e9 };
const SIZE_UNITS = Object.fromEntries(
  ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].map((unit, power) => [unit, 1024 ** power]),
);

function scaled(value, units) {
  const all = Object.entries(units);
  const [unit, size] = all.findLast(([, size]) => value >= size * 0.9995) ?? all[0];
  return value ? `${count(value / size)} ${unit}` : "0";
}

const duration = (ns) => scaled(ns, TIME_UNITS);
const bytes = (size) => scaled(size, SIZE_UNITS);
const throughput = (rate) => (rate ? `${bytes(rate)}/s` : "0");

/** The next of 1, 2 and 5 times a power of ten. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 5, 10].map((step) => step * power).find((round) => round >= value * (1 - 1e-9));
}

const seconds = (ns, step) => (ns / 1e9).toFixed(clamp(Math.ceil(9 - Math.log10(step) - 1e-9), 0, 9));

/** A time on the axis, with the digits that tell times `step` apart. */
function moment(ns, step) {
  // Cut short like a clock, not rounded.
  const unit = Math.min(10 ** Math.floor(Math.log10(step) + 1e-9), 1e9);
  const text = seconds(Math.floor((data.origin + ns + 0.5) / unit) * unit, step);
  if (!data.hasClock) return `+${text}s`;
  const [whole, ...fraction] = text.split(".");
  return [new Date(whole * 1000).toISOString().slice(11, 19), ...fraction].join(".");
}

// What the analyzer hands to the script. Times are in nanoseconds from the start of the time axis.

/** @typedef {{start: number, end: number}} Span */

/**
 * A stall, or the time of a finding.
 * @typedef {object} EpisodeFacts
 * @property {string} cause
 * @property {string | null} disk
 * @property {number[]} panels Those that show it, best first.
 * @property {{iops?: number, bytes_per_s?: number} | null} ceiling
 * @property {boolean} isShared The ceiling is of two disks together.
 * @property {[number, number] | null} sectors
 * @property {string | null} victim
 * @typedef {Span & EpisodeFacts} Episode
 */

/**
 * Columns of equal width. Each figure has a number for each, and each map its first row and then values.
 * @typedef {"gaps" | "began" | "timed" | "time" | "longest" | "errors" | "unfinished" | "oldest" | "reads" | "writes"
 *   | "others" | "readBytes" | "writtenBytes" | "otherBytes" | "inKernel" | "onDevice"} Figure
 * @typedef {"latencies" | "requests" | "slowest"} CellMap
 * @typedef {Span & {width: number} & Record<Figure, number[]> & Record<CellMap, number[][]>} Track
 */

/**
 * The charts of one disk, or of all. The first track covers all the time, and the others are finer.
 * @typedef {object} Panel
 * @property {string | null} disk
 * @property {string} label
 * @property {boolean[]} hasDepths
 * @property {boolean} isThinned Recording filters dropped rows.
 * @property {{op: string, latencies: number[]}[]} tails
 * @property {Track[]} tracks
 * @property {Sectors | null} sectors
 * @typedef {{first: number, each: number, count: number, tracks: Track[]}} Sectors
 */

/**
 * A table's figures for each group of rows. `cells.js` reads them.
 * @typedef {object} Breakdown
 * @property {string} id
 * @property {string} noun
 * @property {string} command
 * @property {string[]} keys
 * @property {[string[], number[]][]} groups
 * @property {(number | null)[]} covered For each slice, the time that rates are taken over.
 * @property {boolean[]} isGap
 * @property {string[]} notes
 */

/**
 * @typedef {object} Requests
 * @property {string} command
 * @property {string} commandOfAnyComm
 * @property {string[]} victims The comms that have their own slowest among the rows.
 * @property {[string, boolean][]} columns
 * @property {[number[], string | null, string[]][]} rows Slowest first: the first and last slice, the comm, and the cells.
 */

/**
 * @typedef {{command: string, floors: number[], rows: [string[], [string, number[]][]][]}} Calls
 * @typedef {{id: string, title: string, names: string[], isOfHost: boolean, isStacked: boolean, steps: number[][]}} Steps
 * @typedef {{title: string, unit: string, frames: [number, string, string, number[]][]}} Graph
 * @typedef {{side: "base" | "new", name: string, path: string, part: string, stalls: Episode[]}} Run
 */

/**
 * @typedef {object} Data
 * @property {number} length
 * @property {boolean} hasClock
 * @property {number} origin The axis's start: since midnight, or without a clock since the recording's.
 * @property {number} rowsPerOctave
 * @property {number} lowestRow
 * @property {number} pointsPerNine
 * @property {Panel[]} panels
 * @property {Graph[]} flames
 * @property {Run[]} [runs] Only in a comparison. The rest is only in a report.
 * @property {number} [offset] The axis's start, as `--from` would give it.
 * @property {string} zone
 * @property {string | null} part
 * @property {Episode[]} episodes
 * @property {{edges: number[], options: (string | null)[], isTroubled: boolean[]}} slices
 * @property {Steps[]} tracks
 * @property {Breakdown[]} breakdowns
 * @property {Requests | null} requests
 * @property {Calls | null} calls
 */

/** @type {Data} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");

// Interval and trade-off plots as SVG. They know nothing of runs or of the page, and take their colours from plots.css.

import { svg } from "./dom.js";

/**
 * @typedef {object} Estimate
 * @property {string} label
 * @property {number | null} value
 * @property {number | null} low
 * @property {number | null} high
 * @property {boolean} [strong] Drawn filled and in colour, so that it also stands out in grey print.
 */
/** @typedef {{ticks: number[], at: (value: number) => number, text: (value: number) => string}} Scale */
/** @typedef {{x: number, y: number, width: number, height: number}} Box `x` is its left, and `y` its middle. */

const WIDTH = 900;
const LINE_HEIGHT = 15;
const FONT = "13px Helvetica, Arial, sans-serif";
const RULER = document.createElement("canvas").getContext("2d");

/** @param {string} text */
function widthOf(text) {
  if (!RULER) return text.length * 7;
  RULER.font = FONT;
  return RULER.measureText(text).width;
}

/** Breaks at commas and spaces where it can, since names often differ only at their ends.
 * @param {string} text @param {number} width */
function wrap(text, width) {
  const lines = [""];
  for (const word of text.match(/[^, ]{1,40}[, ]*|[, ]+/gu) ?? []) {
    if (lines.at(-1) && widthOf(lines.at(-1) + word) > width) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines;
}

/** A linear scale that ends on round numbers and holds all of `values`.
 * @param {(number | null)[]} values @param {number} from @param {number} to @returns {Scale} */
function scale(values, from, to) {
  const known = values.filter((value) => value !== null);
  const least = known.reduce((a, b) => Math.min(a, b));
  const span = known.reduce((a, b) => Math.max(a, b)) - least || 1;
  const power = 10 ** Math.floor(Math.log10(span / 6));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= span / 6) ?? 10);
  const [first, last] = [Math.floor(least / step + 1e-9), Math.ceil((least + span) / step - 1e-9)];
  const digits = Math.min(20, Math.max(0, -Math.floor(Math.log10(step) + 1e-9)));
  return {
    ticks: Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step),
    at: (value) => from + ((value / step - first) / (last - first)) * (to - from),
    text: (value) => value.toLocaleString("en", { minimumFractionDigits: digits }).replace("-", "−"),
  };
}

/** @param {Estimate[]} estimates */
const extent = (estimates) => estimates.flatMap(({ value, low, high }) => [value, low, high]);

/** @param {string} kind @param {number} x1 @param {number} y1 @param {number} x2 @param {number} y2 */
const stroke = (kind, x1, y1, x2, y2) => svg("line", { class: kind, x1, y1, x2, y2 });

/** @param {string} text @param {number} x @param {number} y @param {string} kind */
const words = (text, x, y, kind = "") => svg("text", { class: kind, x, y, dy: "0.35em" }, text);

/** @param {Scale} x @param {number} top @param {number} bottom @param {string} title */
function bottomAxis(x, top, bottom, title) {
  const [left, right] = [x.at(x.ticks[0]), x.at(x.ticks[x.ticks.length - 1])];
  const ticks = x.ticks.flatMap((tick) => [
    stroke("rule", x.at(tick), top, x.at(tick), bottom),
    stroke("axis", x.at(tick), bottom, x.at(tick), bottom + 4),
    words(x.text(tick), x.at(tick), bottom + 15, "middle faint"),
  ]);
  return [
    ...ticks,
    stroke("axis", left, bottom, right, bottom),
    words(title, (left + right) / 2, bottom + 36, "middle"),
  ];
}

/** @param {number} height @param {string} title @param {Node[]} marks */
function frame(height, title, marks) {
  return svg("svg", { class: "plot", viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": title }, marks);
}

/**
 * One row for each estimate: its label, a point with its interval, and columns of text.
 * @param {(Estimate & {notes: string[]})[]} rows
 * @param {{title: string, include: number[], reference?: number}} axis `include` is what the axis must reach.
 */
export function intervalPlot(rows, { title, include, reference }) {
  const labels = rows.map((row) => wrap(row.label, 340));
  const left = Math.max(170, ...labels.flat().map(widthOf)) + 22;
  const columns = (rows[0]?.notes ?? []).map((_, at) => Math.max(...rows.map((row) => widthOf(row.notes[at]))) + 14);
  const right =
    WIDTH -
    14 -
    Math.max(
      260,
      columns.reduce((a, b) => a + b, 0),
    );
  const x = scale([...include, ...extent(rows)], left, right);
  let bottom = 4;
  const marks = rows.map(({ value, low, high, strong, notes }, index) => {
    const lines = labels[index];
    const height = lines.length * LINE_HEIGHT + 11;
    const y = (bottom += height) - height / 2;
    let edge = right + 12;
    return svg(
      "g",
      { class: strong ? "strong" : "" },
      lines.map((line, at) => words(line.trimEnd(), left - 18, y + (at - (lines.length - 1) / 2) * LINE_HEIGHT, "end")),
      low !== null && high !== null && stroke("interval", x.at(low), y, x.at(high), y),
      value !== null && svg("circle", { class: "point", cx: x.at(value), cy: y, r: 4 }),
      notes.map((note, at) => words(note, (edge += columns[at]), y, at ? "end faint" : "end")),
    );
  });
  bottom += 4;
  const guide = reference === undefined ? [] : [stroke("reference", x.at(reference), 0, x.at(reference), bottom)];
  return frame(bottom + 48, title, [...bottomAxis(x, 0, bottom, title), ...guide, ...marks]);
}

/**
 * Value against cost, with the front of the points that no other beats on both.
 * @param {(Estimate & {cost: number, value: number})[]} points
 * @param {{costTitle: string, valueTitle: string, include: number[]}} axes
 */
export function tradeOffPlot(points, { costTitle, valueTitle, include }) {
  const [left, right, top, bottom] = [64, WIDTH - 30, 14, 370];
  const x = scale([0, ...points.map((point) => point.cost * 1.05)], left, right);
  const y = scale([...include, ...extent(points)], bottom, top);
  const front = points.filter((p) => !points.some((q) => beats(q, p))).sort((a, b) => a.cost - b.cost);
  // Steps, not slopes: nothing was measured between two points.
  const steps = front.map((p, at) => `${at ? "H" : "M"}${x.at(p.cost)}${at ? "V" : ","}${y.at(p.value)}`).join("");
  /** @type {Box[]} */
  const taken = points.map((point) => ({ x: x.at(point.cost) - 4, y: y.at(point.value), width: 8, height: 8 }));
  const whiskers = points.map(({ cost, value, low, high }) => {
    const [from, to] = [y.at(high ?? value), y.at(low ?? value)];
    return { x: x.at(cost), y: (from + to) / 2, width: 0, height: to - from };
  });
  const treads = front.slice(1).map(({ cost }, at) => {
    const from = x.at(front[at].cost);
    return { x: from, y: y.at(front[at].value), width: x.at(cost) - from, height: 0 };
  });
  const lines = [...whiskers, ...treads];
  const marks = [...new Set([...front, ...points])].map((point) => {
    const [cx, cy] = [x.at(point.cost), y.at(point.value)];
    const free = placesAround(cx, cy, widthOf(point.label))
      .filter((place) => place.x > left && place.x + place.width < WIDTH && place.y > 6 && place.y < bottom - 8)
      .filter((place) => !taken.some((other) => overlap(place, other)));
    // A label may cross a line if it must, but never a point or another label.
    const box = free.find((place) => !lines.some((line) => overlap(place, line))) ?? free.at(0);
    if (box) taken.push(box);
    return svg(
      "g",
      { class: front.includes(point) ? "strong" : "" },
      svg("title", {}, point.label),
      point.low !== null && point.high !== null && stroke("interval thin", cx, y.at(point.low), cx, y.at(point.high)),
      box && Math.abs(box.y - cy) > LINE_HEIGHT && stroke("axis", cx, cy, box.x > cx ? cx + 8 : cx - 8, box.y),
      svg("circle", { class: "point", cx, cy, r: 4.5 }),
      box && words(point.label, box.x, box.y, "halo"),
    );
  });
  return frame(bottom + 48, `${valueTitle} against ${costTitle}`, [
    ...y.ticks.flatMap((tick) => [
      stroke("rule", left, y.at(tick), right, y.at(tick)),
      words(y.text(tick), left - 8, y.at(tick), "end faint"),
    ]),
    ...bottomAxis(x, top, bottom, costTitle),
    stroke("axis", left, top, left, bottom),
    svg("g", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }, words(valueTitle, 0, 0, "middle")),
    svg("path", { class: "front", d: steps }),
    ...marks.reverse(),
  ]);
}

/** @param {{cost: number, value: number}} a @param {{cost: number, value: number}} b */
function beats(a, b) {
  return a.cost <= b.cost && a.value >= b.value && (a.cost < b.cost || a.value > b.value);
}

/** @param {Box} a @param {Box} b */
const overlap = (a, b) =>
  Math.abs(a.y - b.y) < (a.height + b.height) / 2 && a.x < b.x + b.width + 3 && b.x < a.x + a.width + 3;

/** The places for a point's label, nearest first. @param {number} x @param {number} y @param {number} width */
function placesAround(x, y, width) {
  const rows = [-10, 11, -25, 26, -40, 41];
  return rows.flatMap((dy) =>
    [x + 9, x - 9 - width].map((at) => ({ x: at, y: y + dy, width, height: LINE_HEIGHT - 1 })),
  );
}

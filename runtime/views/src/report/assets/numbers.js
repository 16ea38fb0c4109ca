// How numbers are written, in tables and plots alike.

/** @typedef {number | null | undefined} Maybe */

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} value */
export const whole = (value) => WHOLE.format(value);

/** @param {number} value */
export const rounded = (value) => THREE_DIGITS.format(value).replace("-", "−");

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {Maybe} value */
export const decimal = (value) => (value == null ? "–" : value.toFixed(2).replace("-", "−"));

/** @param {number} value */
export const signed = (value) => (value > 0 ? "+" : "") + decimal(value);

/** @param {{low: Maybe, high: Maybe}} estimate */
export const bounds = ({ low, high }) => (low == null ? "" : `[${decimal(low)}, ${decimal(high)}]`);

/** @param {Maybe} value */
export const dollars = (value) => (value == null ? "unknown" : `$${value >= 1 ? value.toFixed(2) : rounded(value)}`);

/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${whole(ms)} ms` : `${rounded(ms / 1000)} s`);

/** @param {number} p */
export const pValue = (p) => (p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`);

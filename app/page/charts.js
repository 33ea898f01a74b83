// Draws candidates as dots against time.

import {offer} from './picture.js';

/** @typedef {import('./common.js').Dot} Dot */

/** @param {Element} parent @param {string} tag @param {Record<string, string|number>} attributes */
function shape(parent, tag, attributes, text = '') {
  const made = parent.appendChild(document.createElementNS('http://www.w3.org/2000/svg', tag));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

// Makes an axis for the values: its ticks at round numbers, and the function from a value to a pixel.
/** @param {number[]} values @param {number} from @param {number} to */
function scale(values, from, to) {
  const room = 0.08 * (Math.max(...values) - Math.min(...values)) || 0.01 * Math.abs(values[0]) || 1;
  const [low, high] = [Math.min(...values) - room, Math.max(...values) + room];
  const rough = (high - low) / 5;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * ([1, 2, 5].find((digit) => digit * decade >= rough) ?? 10);
  const ticks =
      Array.from({length: 6}, (_, i) => (Math.ceil(low / step) + i) * step).filter((at) => at <= high);
  return {ticks, pixel: (/** @type {number} */ value) => from + (to - from) * (value - low) / (high - low)};
}

// Plots one field of the candidates against time. A dot's size grows with its S/N.
/**
 * @param {Element} parent @param {Dot[]} candidates @param {'dm'|'drift_hz_s'|'frequency_mhz'|'snr'} field
 * @param {string} label
 */
export function drawChart(parent, candidates, field, label) {
  if (candidates.length === 0) return;
  const first = candidates.reduce((a, b) => a.mjd <= b.mjd ? a : b);
  const days = Math.max(...candidates.map((candidate) => candidate.mjd)) - first.mjd;
  const [unit, perDay] = days > 3 ? ['days', 1] : days > 1 / 12 ? ['hours', 24] : ['seconds', 86400];
  const time = (/** @type {Dot} */ candidate) => (candidate.mjd - first.mjd) * perDay;
  const x = scale(candidates.map(time), 70, 690);
  const y = scale(candidates.map((candidate) => candidate[field] ?? 0), 160, 6);
  const chart =
      shape(parent, 'svg', {viewBox: '0 0 700 205', role: 'img', 'aria-label': `${label} against time`});
  const number = (/** @type {number} */ value) => String(Number(value.toPrecision(10)));
  shape(chart, 'rect', {x: 70, y: 6, width: 620, height: 154});
  for (const at of x.ticks) {
    shape(chart, 'line', {x1: x.pixel(at), x2: x.pixel(at), y1: 160, y2: 165});
    shape(chart, 'text', {x: x.pixel(at), y: 178, 'text-anchor': 'middle'}, number(at));
  }
  for (const at of y.ticks) {
    shape(chart, 'line', {x1: 65, x2: 70, y1: y.pixel(at), y2: y.pixel(at)});
    shape(chart, 'text', {x: 62, y: y.pixel(at) + 4, 'text-anchor': 'end'}, number(at));
  }
  shape(chart, 'text', {x: 380, y: 196, 'text-anchor': 'middle'}, `${unit} after ${first.utc}`);
  shape(chart, 'text', {transform: 'translate(12 83) rotate(-90)', 'text-anchor': 'middle'}, label);
  for (const candidate of candidates) {
    const r = Math.min(Math.max(2.5 * Math.log(candidate.snr / 3), 2.5), 10);
    const dot = shape(chart, 'circle', {
      cx: x.pixel(time(candidate)),
      cy: y.pixel(candidate[field] ?? 0),
      r,
      class: candidate.verdict ?? ''
    });
    shape(dot, 'title', {}, `S/N ${candidate.snr.toFixed(1)}, ${candidate.utc}`);
    offer(dot, candidate);
  }
}

// Shows the daemon's health, its inputs and the latest observations.

import {ask, element, fillTable, fixed, POLL_MS} from './common.js';

/**
 * @typedef {import('./common.js').Cell} Cell
 * @typedef {Record<string, number>} Counts
 * @typedef {{input: string, searching: string[], observations: Counts, candidates_per_s: number,
 *     real_time_factor: number, latency_s: number, backlog_s: number, flagged_fraction: number, bytes?:
 * number, heaps_expected?: number, heaps_lost?: Counts, spectra_lost?: Counts}} Input
 * @typedef {{state: string, version: string, device?: string, uptime_s?: number, inputs: Input[]}} Status
 * @typedef {{observation: string, inputs: string[], status: string, error: ?string, candidates: number,
 *     spectra_missing: number, header: ?{source: ?string, utc: string}}} ObservationRecord
 */

/** @param {Counts} counts */
const total = (counts = {}) => Object.values(counts).reduce((sum, count) => sum + count, 0);

/** @type {?Status} */
let lastStatus = null;

/** @param {Input} input @returns {Cell} */
function lossOf(input) {
  const heaps = total(input.heaps_lost);
  const spectra = total(input.spectra_lost);
  if (heaps > 0) return {text: `${heaps} of ${input.heaps_expected} heaps`, bad: true};
  return {text: spectra > 0 ? `${spectra} spectra` : 'none', bad: spectra > 0};
}

/** @param {Status} status */
function showStatus(status) {
  element('state').textContent = status.state === 'viewing' ? 'viewing a folder' : status.state;
  element('state').className = ['running', 'viewing'].includes(status.state) ? 'well' : '';
  element('about').textContent = `version ${status.version}${status.device ? ` on ${status.device}` : ''}`;
  element('inputs-section').hidden = status.inputs.length === 0;
  const seconds = (status.uptime_s ?? 0) - (lastStatus?.uptime_s ?? Infinity);
  fillTable('inputs', status.inputs, {
    'Input': (input) => input.input,
    'Searching': (input) => input.searching.join(', ') || 'idle',
    'Mb/s': (input) => {
      const bytes = (input.bytes ?? NaN) - (lastStatus?.inputs[status.inputs.indexOf(input)]?.bytes ?? NaN);
      return seconds > 0 && bytes >= 0 ? (8e-6 * bytes / seconds).toFixed(1) : '';
    },
    'Real time': ({real_time_factor: times}) =>
        ({text: times > 0 ? `${times.toFixed(1)}×` : '', bad: times < 1}),
    'Candidates a minute': (input) => fixed(60 * input.candidates_per_s, 1),
    'Latency (s)': (input) => fixed(input.latency_s, 2),
    'Backlog (s)': (input) => fixed(input.backlog_s, 1),
    'Flagged': (input) => `${(100 * input.flagged_fraction).toFixed(1)}%`,
    'Lost': lossOf,
    'Complete / partial / failed': ({observations: {complete, partial, failed}}) =>
        ({text: `${complete} / ${partial} / ${failed}`, bad: partial + failed > 0}),
  });
  lastStatus = status;
}

let lastRecordPlace = '';

/** @param {{observations: ObservationRecord[], newer: string}} page */
function showObservations({observations, newer}) {
  if (newer === lastRecordPlace) return;
  lastRecordPlace = newer;
  fillTable('observations', observations, {
    'Start (UTC)': (record) => record.header?.utc ?? '',
    'Source': (record) => record.header?.source ?? '',
    'Input': (record) => record.inputs.join(', '),
    'Status': ({status, error}) =>
        ({text: error ? `${status}: ${error}` : status, bad: status !== 'complete'}),
    'Candidates': (record) => String(record.candidates),
    'Spectra missing': (record) => String(record.spectra_missing),
    'Id': (record) => record.observation,
  });
}

export async function followHealth() {
  try {
    showStatus(await (await ask('api/status')).json());
    showObservations(await (await ask('api/observations', {limit: '20'})).json());
  } catch {
    element('state').textContent = 'no answer';
    element('state').className = '';
  }
  setTimeout(followHealth, POLL_MS);
}

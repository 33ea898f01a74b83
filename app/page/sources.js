// Lists the sources that recur, and shows one's history. That reads the whole log, so it waits to be asked.

import {drawChart} from './charts.js';
import {ask, causeOf, element, fillTable, fixed, plainDate, takeEnter} from './common.js';
import {offer} from './picture.js';

/**
 * @typedef {{id: string, kind: string, type: string, known: ?string, count: number, observations: number,
 *     targets: string[], snr: number, dm: ?number, period_s: ?number, frequency_mhz: ?number, last_utc:
 * string, history: import('./common.js').Dot[]}} Source
 */

/** @param {Source} source */
function showHistory(source) {
  const {history, count, kind} = source;
  const charts = element('history-charts');
  element('history-section').hidden = false;
  element('history-title').textContent = `${source.known ?? source.id}: ${
      history.length < count ? `the latest ${history.length} of ` : ''}${count} sighting(s)`;
  charts.replaceChildren();
  drawChart(charts, history, 'snr', 'S/N');
  if (kind === 'pulse') drawChart(charts, history, 'dm', 'DM (pc/cm³)');
  const rows = fillTable('history', history, {
    'UTC': (seen) => plainDate(seen.utc),
    'S/N': (seen) => fixed(seen.snr, 1),
    [kind === 'pulse' ? 'DM' : 'MHz']: (seen) => fixed(seen.dm, 1) || fixed(seen.frequency_mhz, 6),
    'Source': (seen) => seen.source ?? '',
  });
  rows.forEach((row, i) => {
    offer(row, history[i]);
    takeEnter(row);
  });
  (rows.find((row) => row.dataset.id === source.id) ?? rows[0]).click();
}

/** @param {Record<string, string>} filters */
export async function showSources(filters) {
  element('source-count').textContent = 'Reading the log…';
  try {
    /** @type {{sources: Source[], count: number}} */
    const {sources, count} = await (await ask('api/sources', {...filters, limit: '200'})).json();
    const rows = fillTable('sources', sources, {
      'Type': (source) => source.type,
      'Known': (source) => source.known ?? '',
      'Count': (source) => String(source.count),
      'Observations': (source) => String(source.observations),
      'DM': (source) => fixed(source.dm, 1),
      'Period (s)': (source) => source.period_s?.toPrecision(6) ?? '',
      'MHz': (source) => fixed(source.frequency_mhz, 6),
      'Targets': (source) => source.targets.join(', '),
      'Last (UTC)': (source) => plainDate(source.last_utc),
    });
    rows.forEach((row, i) => {
      takeEnter(row);
      row.onclick = () => {
        for (const other of rows) other.classList.toggle('chosen', other === row);
        showHistory(sources[i]);
      };
    });
    element('source-count').textContent =
        `${sources.length < count ? `The first ${sources.length} of ` : ''}${count} source(s).`;
  } catch (error) {
    element('source-count').textContent = causeOf(error);
  }
}

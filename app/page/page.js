// The script of the web page. It polls the routes under api/, which docs/page.md describes, and shows the
// daemon's health, the candidates and the latest observations. Everything from the logs goes into the page as
// text, and never as markup.

/**
 * @typedef {{id: string, kind: string, verdict: string, reason: string, snr: number, beam: ?number,
 *     source: ?string, utc: string, mjd: number, frequency_mhz: number, dm?: number, drift_hz_s?: number,
 *     before: string}} Candidate
 * @typedef {{candidates: Candidate[], older: ?string, newer: string}} Page
 * @typedef {Record<string, number>} Counts
 * @typedef {{input: string, searching: string[], observations: Counts, candidates_per_s: number,
 *     real_time_factor: number, latency_s: number, backlog_s: number, flagged_fraction: number, bytes?:
 * number, heaps_expected?: number, heaps_lost?: Counts, spectra_lost?: Counts}} Input
 * @typedef {{state: string, version: string, device?: string, uptime_s?: number, inputs: Input[]}} Status
 * @typedef {{observation: string, inputs: string[], status: string, error: ?string, candidates: number,
 *     spectra_missing: number, header: ?{source: ?string, utc: string}}} ObservationRecord
 * @typedef {string|{text: string, bad: boolean}} Cell
 */

// These are judgements, which trade freshness and depth against the load on the server and the browser.
const POLL_MS = 1000;
const PAGE_SIZE = 200;    // candidates in one request
const MOST_EXTRA = 2000;  // new candidates that may pile up before the list starts again from the newest
const PICTURE_TRIES = 60;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const filters = /** @type {HTMLFormElement} */ (element('filters'));
const picture = /** @type {HTMLImageElement} */ (element('picture'));

/** @param {string} path @param {Record<string, string>} query */
async function ask(path, query = {}) {
  const reply = await fetch(`${path}?${new URLSearchParams(query)}`);
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

/** @param {unknown} error */
const causeOf = (error) => error instanceof Error ? error.message : String(error);

// Fills a table with a row for each item, and returns those rows. `columns` maps each heading to the function
// that gives an item's cell.
/** @template T @param {string} id @param {T[]} items @param {Record<string, (item: T) => Cell>} columns */
function fillTable(id, items, columns) {
  /** @param {string} tag @param {Cell[]} cells */
  const makeRow = (tag, cells) => {
    const row = document.createElement('tr');
    for (const cell of cells) {
      const made = row.appendChild(document.createElement(tag));
      made.title = made.textContent = typeof cell === 'string' ? cell : cell.text;
      made.classList.toggle('bad', typeof cell !== 'string' && cell.bad);
    }
    return row;
  };
  const rows = items.map((item) => makeRow('td', Object.values(columns).map((cellOf) => cellOf(item))));
  element(id).replaceChildren(makeRow('th', Object.keys(columns)), ...rows);
  return rows;
}

/** @param {Counts} counts */
const total = (counts = {}) => Object.values(counts).reduce((sum, count) => sum + count, 0);
/** @param {number|undefined} value @param {number} decimals */
const fixed = (value, decimals) => value?.toFixed(decimals) ?? '';

// Health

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

// Charts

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
/** @param {Candidate[]} candidates @param {'dm'|'drift_hz_s'} field @param {string} label */
function drawChart(candidates, field, label) {
  if (candidates.length === 0) return;
  const first = candidates.reduce((a, b) => a.mjd <= b.mjd ? a : b);
  const days = Math.max(...candidates.map((candidate) => candidate.mjd)) - first.mjd;
  const [unit, perDay] = days > 3 ? ['days', 1] : days > 1 / 12 ? ['hours', 24] : ['seconds', 86400];
  const time = (/** @type {Candidate} */ candidate) => (candidate.mjd - first.mjd) * perDay;
  const x = scale(candidates.map(time), 70, 690);
  const y = scale(candidates.map((candidate) => candidate[field] ?? 0), 160, 6);
  const chart = shape(
      element('charts'), 'svg', {viewBox: '0 0 700 205', role: 'img', 'aria-label': `${label} against time`});
  const number = (/** @type {number} */ value) => String(Number(value.toPrecision(7)));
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
    const dot = shape(
        chart, 'circle',
        {cx: x.pixel(time(candidate)), cy: y.pixel(candidate[field] ?? 0), r, class: candidate.verdict});
    shape(dot, 'title', {}, `S/N ${candidate.snr.toFixed(1)}, ${candidate.utc}`);
    offer(dot, candidate);
  }
}

// Candidates

// The candidates that pass one set of filters, newest first. A change of filter makes a new Listing. `older`
// and `newer` are the places in the log from which to go on; `older` is null once its start is reached.
class Listing {
  constructor() {
    /** @type {Record<string, string>} */
    this.query = {};
    new FormData(filters).forEach((value, key) => {
      if (value !== '') this.query[key] = String(value);
    });
    /** @type {Candidate[]} */
    this.candidates = [];
    /** @type {?string} */
    this.older = null;
    this.newer = '';
    this.wanted = PAGE_SIZE;
  }

  /** @param {Record<string, string>} places @returns {Promise<Page>} */
  async page(places) {
    /** @type {Page} */
    const page =
        await (await ask('api/candidates', {...this.query, ...places, limit: String(PAGE_SIZE)})).json();
    // Tells the server where to look for a candidate whose picture is asked for.
    for (const candidate of page.candidates) candidate.before = page.newer;
    return page;
  }

  get searching() {
    return this.older !== null && this.candidates.length < this.wanted;
  }

  // Fetches one page, and returns whether anything changed.
  async update() {
    if (this.searching) {
      const page = await this.page({before: this.older ?? ''});
      this.candidates.push(...page.candidates);
      this.older = page.older;
      return true;
    }
    const page = await this.page({after: this.newer});
    // If more candidates came than one page holds, or than are kept, the list starts again from the newest.
    const whole = this.newer !== '' && page.older === null;
    this.newer = page.newer;
    if (whole && page.candidates.length === 0) return false;
    this.candidates = whole ? [...page.candidates, ...this.candidates] : page.candidates;
    if (!whole) this.older = page.older;
    if (this.candidates.length > this.wanted + MOST_EXTRA) this.newer = '';
    return true;
  }
}

let listing = new Listing();
/** @type {?Candidate} */
let chosen = null;
let followsNewest = true;

// Makes a click on the row or dot choose that candidate.
/** @param {SVGElement|HTMLElement} target @param {Candidate} candidate */
function offer(target, candidate) {
  target.dataset.id = candidate.id;
  target.classList.toggle('chosen', candidate.id === chosen?.id);
  target.onclick = () => {
    followsNewest = false;
    choose(candidate);
  };
}

/** @param {Candidate} candidate */
function choose(candidate) {
  chosen = candidate;
  document.querySelectorAll('[data-id]').forEach((target) => {
    target.classList.toggle('chosen', target.getAttribute('data-id') === candidate.id);
  });
  showPicture(candidate, PICTURE_TRIES);
}

// A stream's cut-out is written a little after its candidate, so a missing picture is asked for again.
/** @param {Candidate} candidate @param {number} tries */
async function showPicture(candidate, tries) {
  if (candidate !== chosen) return;
  /** @type {?Blob} */
  let image = null;
  let caption = `${candidate.id}: ${candidate.reason}`;
  try {
    image = await (await ask('api/picture', {id: candidate.id, before: candidate.before})).blob();
  } catch (error) {
    caption = `No picture of ${candidate.id}: ${causeOf(error)}`;
    if (tries > 1) setTimeout(() => showPicture(candidate, tries - 1), 2 * POLL_MS);
  }
  if (candidate !== chosen) return;
  URL.revokeObjectURL(picture.src);
  if (image) picture.src = URL.createObjectURL(image);
  picture.hidden = !image;
  element('caption').textContent = caption;
}

function showListing() {
  const {candidates, older, searching} = listing;
  const focused = document.activeElement?.getAttribute('data-id');
  const rows = fillTable('candidates', candidates, {
    'UTC': (candidate) => candidate.utc.replace('T', ' ').replace('Z', ''),
    'S/N': (candidate) => fixed(candidate.snr, 1),
    'DM': (candidate) => fixed(candidate.dm, 1),
    'Hz/s': (candidate) => fixed(candidate.drift_hz_s, 3),
    'MHz': (candidate) => candidate.kind === 'drift' ? fixed(candidate.frequency_mhz, 6) : '',
    'Beam': (candidate) => String(candidate.beam ?? 'mean'),
    'Source': (candidate) => candidate.source ?? '',
    'Verdict': (candidate) => candidate.verdict,
  });
  rows.forEach((row, i) => {
    offer(row, candidates[i]);
    row.tabIndex = 0;
    row.onkeydown = (event) => {
      if (event.key === 'Enter') row.click();
    };
    if (candidates[i].id === focused) row.focus({preventScroll: true});
  });
  element('charts').replaceChildren();
  drawChart(candidates.filter((candidate) => candidate.kind === 'pulse'), 'dm', 'DM (pc/cm³)');
  drawChart(candidates.filter((candidate) => candidate.kind === 'drift'), 'drift_hz_s', 'drift (Hz/s)');
  element('count').textContent = `${older ? 'The newest ' : ''}${candidates.length} candidate(s)${
      searching ? '; looking further back' : ''}.`;
  element('older').hidden = !older || searching;
}

let followAfter = 0;

// Until the user chooses, the picture is the newest candidate's. Each stays for ten polls, so that its
// cut-out has time to come.
function followNewest() {
  const newest = listing.candidates[0];
  if (!followsNewest || !newest || newest.id === chosen?.id || performance.now() < followAfter) return;
  followAfter = performance.now() + 10 * POLL_MS;
  choose(newest);
}

let wake = () => {};

async function followCandidates() {
  for (;;) {
    const current = listing;
    let pause = POLL_MS;
    try {
      if (await current.update() && current === listing) showListing();
      followNewest();
      if (current.searching) pause = 0;
      element('notice').textContent = '';
    } catch (error) {
      element('notice').textContent = causeOf(error);
    }
    await new Promise((resume) => {
      wake = () => resume(null);
      setTimeout(wake, current === listing ? pause : 0);
    });
  }
}

async function followHealth() {
  try {
    showStatus(await (await ask('api/status')).json());
    showObservations(await (await ask('api/observations', {limit: '20'})).json());
  } catch {
    element('state').textContent = 'no answer';
    element('state').className = '';
  }
  setTimeout(followHealth, POLL_MS);
}

filters.onsubmit = (/** @type {Event} */ event) => event.preventDefault();
filters.onchange = () => {
  listing = new Listing();
  history.replaceState(null, '', `?${new URLSearchParams({verdict: '', ...listing.query})}`);
  wake();
};
element('older').onclick = () => {
  listing.wanted = listing.candidates.length + PAGE_SIZE;
  wake();
};
new URLSearchParams(location.search).forEach((value, key) => {
  const field = filters.elements.namedItem(key);
  if (field instanceof HTMLInputElement || field instanceof HTMLSelectElement) field.value = value;
});
listing = new Listing();
followCandidates();
followHealth();

// Everything from the logs goes in as text, never as markup.

/**
 * @typedef {{id: string, kind: string, verdict: string, reason: string, snr: number, beam: ?number,
 *     source: ?string, utc: string, mjd: number, frequency_mhz: number, dm?: number, drift_hz_s?: number,
 *     before: string}} Line
 * @typedef {{candidates: Line[], older: ?string, newer: string}} Page
 * @typedef {Record<string, number>} Counts
 * @typedef {{input: string, searching: string[], observations: Counts, candidates_per_s: number,
 *     real_time_factor: number, latency_s: number, backlog_s: number, flagged_fraction: number, bytes?:
 * number, heaps_expected?: number, heaps_lost?: Counts, spectra_lost?: Counts}} Input
 * @typedef {{state: string, version: string, device?: string, uptime_s?: number, inputs: Input[]}} Status
 * @typedef {{observation: string, inputs: string[], status: string, error: ?string, candidates: number,
 *     spectra_missing: number, header: ?{source: ?string, utc: string}}} Ending
 * @typedef {string|{text: string, bad: boolean}} Cell
 */

const POLL_MS = 1000;
const PAGE_LINES = 200;
const MOST_LINES = 2000;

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

// Returns the rows.
/** @param {string} id @param {string[]} headings @param {Cell[][]} rows */
function fillTable(id, headings, rows) {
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
  const made = rows.map((cells) => makeRow('td', cells));
  element(id).replaceChildren(makeRow('th', headings), ...made);
  return made;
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
  const rows = status.inputs.map((input, i) => {
    const bytes = (input.bytes ?? NaN) - (lastStatus?.inputs[i]?.bytes ?? NaN);
    const {complete, partial, failed} = input.observations;
    const factor = input.real_time_factor;
    return [
      input.input,
      input.searching.join(', ') || 'idle',
      seconds > 0 && bytes >= 0 ? (8e-6 * bytes / seconds).toFixed(1) : '',
      {text: factor > 0 ? `${factor.toFixed(1)}×` : '', bad: factor < 1},
      fixed(60 * input.candidates_per_s, 1),
      fixed(input.latency_s, 2),
      fixed(input.backlog_s, 1),
      `${(100 * input.flagged_fraction).toFixed(1)}%`,
      lossOf(input),
      {text: `${complete} / ${partial} / ${failed}`, bad: partial + failed > 0},
    ];
  });
  fillTable(
      'inputs',
      [
        'Input', 'Searching', 'Mb/s', 'Real time', 'Lines a minute', 'Latency (s)', 'Backlog (s)', 'Flagged',
        'Lost', 'Complete / partial / failed'
      ],
      rows);
  lastStatus = status;
}

let lastEnding = '';

/** @param {{observations: Ending[], newer: string}} page */
function showObservations({observations, newer}) {
  if (newer === lastEnding) return;
  lastEnding = newer;
  fillTable(
      'observations', ['Start (UTC)', 'Source', 'Input', 'Status', 'Lines', 'Spectra missing', 'Id'],
      observations.map(
          (ending) =>
              [ending.header?.utc ?? '',
               ending.header?.source ?? '',
               ending.inputs.join(', '),
               {
                 text: ending.error ? `${ending.status}: ${ending.error}` : ending.status,
                 bad: ending.status !== 'complete'
               },
               String(ending.candidates),
               String(ending.spectra_missing),
               ending.observation,
  ]));
}

// Charts

/** @param {Element} parent @param {string} tag @param {Record<string, string|number>} attributes */
function shape(parent, tag, attributes, text = '') {
  const made = parent.appendChild(document.createElementNS('http://www.w3.org/2000/svg', tag));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

// Maps values to pixels.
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

/** @param {Line[]} lines @param {'dm'|'drift_hz_s'} field @param {string} label */
function drawChart(lines, field, label) {
  if (lines.length === 0) return;
  const first = lines.reduce((a, b) => a.mjd <= b.mjd ? a : b);
  const days = Math.max(...lines.map((line) => line.mjd)) - first.mjd;
  const [unit, perDay] = days > 3 ? ['days', 1] : days > 1 / 12 ? ['hours', 24] : ['seconds', 86400];
  const time = (/** @type {Line} */ line) => (line.mjd - first.mjd) * perDay;
  const x = scale(lines.map(time), 70, 690);
  const y = scale(lines.map((line) => line[field] ?? 0), 160, 6);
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
  for (const line of lines) {
    const r = Math.min(Math.max(2.5 * Math.log(line.snr / 3), 2.5), 10);
    const dot = shape(
        chart, 'circle', {cx: x.pixel(time(line)), cy: y.pixel(line[field] ?? 0), r, class: line.verdict});
    shape(dot, 'title', {}, `S/N ${line.snr.toFixed(1)}, ${line.utc}`);
    offer(dot, line);
  }
}

// Candidates

/** The lines that pass one set of filters, newest first. A change of filter makes another. */
class Listing {
  constructor() {
    /** @type {Record<string, string>} */
    this.query = {};
    new FormData(filters).forEach((value, key) => {
      if (value !== '') this.query[key] = String(value);
    });
    /** @type {Line[]} */
    this.lines = [];
    /** @type {?string} */
    this.older = null;
    this.newer = '';
    this.wanted = PAGE_LINES;
  }

  /** @param {Record<string, string>} places @returns {Promise<Page>} */
  async page(places) {
    /** @type {Page} */
    const page =
        await (await ask('api/candidates', {...this.query, ...places, limit: String(PAGE_LINES)})).json();
    // Tells the server where to look for a line whose picture is asked for.
    for (const line of page.candidates) line.before = page.newer;
    return page;
  }

  get searching() {
    return this.older !== null && this.lines.length < this.wanted;
  }

  /** Fetches one page, and returns whether anything changed. */
  async update() {
    if (this.searching) {
      const page = await this.page({before: this.older ?? ''});
      this.lines.push(...page.candidates);
      this.older = page.older;
      return true;
    }
    const page = await this.page({after: this.newer});
    // If more came than one page holds, or than are kept, it starts again from the newest.
    const whole = this.newer !== '' && page.older === null;
    this.newer = page.newer;
    if (whole && page.candidates.length === 0) return false;
    this.lines = whole ? [...page.candidates, ...this.lines] : page.candidates;
    if (!whole) this.older = page.older;
    if (this.lines.length > this.wanted + MOST_LINES) this.newer = '';
    return true;
  }
}

let listing = new Listing();
/** @type {?Line} */
let chosen = null;
let followsNewest = true;

// Makes it choose that line.
/** @param {SVGElement|HTMLElement} target @param {Line} line */
function offer(target, line) {
  target.dataset.id = line.id;
  target.classList.toggle('chosen', line.id === chosen?.id);
  target.onclick = () => {
    followsNewest = false;
    choose(line);
  };
}

/** @param {Line} line */
function choose(line) {
  chosen = line;
  document.querySelectorAll('[data-id]').forEach((target) => {
    target.classList.toggle('chosen', target.getAttribute('data-id') === line.id);
  });
  showPicture(line, 60);
}

// A stream's cut-out comes a little after its line.
/** @param {Line} line @param {number} tries */
async function showPicture(line, tries) {
  if (line !== chosen) return;
  /** @type {?Blob} */
  let image = null;
  let caption = `${line.id}: ${line.reason}`;
  try {
    image = await (await ask('api/picture', {id: line.id, before: line.before})).blob();
  } catch (error) {
    caption = `No picture of ${line.id}: ${causeOf(error)}`;
    if (tries > 1) setTimeout(() => showPicture(line, tries - 1), 2 * POLL_MS);
  }
  if (line !== chosen) return;
  URL.revokeObjectURL(picture.src);
  if (image) picture.src = URL.createObjectURL(image);
  picture.hidden = !image;
  element('caption').textContent = caption;
}

function showListing() {
  const {lines, older, searching} = listing;
  const focused = document.activeElement?.getAttribute('data-id');
  const rows = fillTable(
      'candidates', ['UTC', 'S/N', 'DM', 'Hz/s', 'MHz', 'Beam', 'Source', 'Verdict'],
      lines.map(
          (line) =>
              [line.utc.replace('T', ' ').replace('Z', ''),
               fixed(line.snr, 1),
               fixed(line.dm, 1),
               fixed(line.drift_hz_s, 3),
               line.kind === 'drift' ? fixed(line.frequency_mhz, 6) : '',
               String(line.beam ?? 'mean'),
               line.source ?? '',
               line.verdict,
  ]));
  rows.forEach((row, i) => {
    offer(row, lines[i]);
    row.tabIndex = 0;
    row.onkeydown = (event) => {
      if (event.key === 'Enter') row.click();
    };
    if (lines[i].id === focused) row.focus({preventScroll: true});
  });
  element('charts').replaceChildren();
  drawChart(lines.filter((line) => line.kind === 'pulse'), 'dm', 'DM (pc/cm³)');
  drawChart(lines.filter((line) => line.kind === 'drift'), 'drift_hz_s', 'drift (Hz/s)');
  element('count').textContent =
      `${older ? 'The newest ' : ''}${lines.length} line(s)${searching ? '; looking further back' : ''}.`;
  element('older').hidden = !older || searching;
}

let followAfter = 0;

/** Until the user chooses, the picture is the newest line's. It stays long enough for its cut-out to come. */
function followNewest() {
  const newest = listing.lines[0];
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
  listing.wanted = listing.lines.length + PAGE_LINES;
  wake();
};
new URLSearchParams(location.search).forEach((value, key) => {
  const field = filters.elements.namedItem(key);
  if (field instanceof HTMLInputElement || field instanceof HTMLSelectElement) field.value = value;
});
listing = new Listing();
followCandidates();
followHealth();

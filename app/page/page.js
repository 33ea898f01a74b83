// The script of the web page. It polls the routes under api/, which docs/page.md describes, lists the
// candidates, and answers the controls and the keys.

import {drawChart} from './charts.js';
import {ask, causeOf, element, fillTable, fixed, plainDate, POLL_MS, takeEnter, valuesOf} from './common.js';
import {followHealth} from './health.js';
import {Listing} from './listing.js';
import {choose, chosen, labelChosen, offer, redraw, steered, view} from './picture.js';
import {showSources} from './sources.js';

/** @typedef {import('./common.js').Candidate} Candidate */

// A sorted list costs the server more, so it is asked for once in this many polls.
const SORTED_POLLS = 5;
// The field that a click on each heading sorts by. An empty one is the order of the log.
/** @type {Record<string, string>} */
const SORT_FIELDS = {
  'UTC': '',
  'S/N': 'snr',
  'DM': 'dm',
  'Hz/s': 'drift_hz_s',
  'MHz': 'frequency_mhz'
};

const filters = /** @type {HTMLFormElement} */ (element('filters'));
/** @param {HTMLFormElement} form @param {string} name */
const control = (form, name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));

// `fold` is in the form so that the page's address keeps it, and is no key of the server's.
function newListing() {
  const query = valuesOf(filters);
  delete query.fold;
  return new Listing(query);
}

let listing = newListing();
/** @type {Set<string>} */
const unfolded = new Set();

/** @param {Candidate} candidate */
const groupOf = (candidate) => candidate.group ?? candidate.track_id ?? candidate.id;

// The listed candidates by group, each with its strongest first.
function groups() {
  /** @type {Map<string, Candidate[]>} */
  const found = new Map();
  for (const candidate of listing.candidates) {
    if (!found.get(groupOf(candidate))?.push(candidate)) found.set(groupOf(candidate), [candidate]);
  }
  for (const members of found.values()) members.sort((a, b) => b.snr - a.snr);
  return found;
}

/** @param {Candidate} candidate */
function toggleGroup(candidate) {
  if (!unfolded.delete(groupOf(candidate))) unfolded.add(groupOf(candidate));
  showListing();
}

function showListing() {
  const {candidates, partial, searching, query} = listing;
  const focused = document.activeElement?.closest('#candidates tr')?.getAttribute('data-id');
  const byGroup = groups();
  const folds = control(filters, 'fold').checked;
  const shown = !folds ?
      candidates :
      [...byGroup].flatMap(([group, members]) => unfolded.has(group) ? members : members.slice(0, 1));
  /** @param {Candidate} candidate */
  const parts = (candidate) => {
    const members = byGroup.get(groupOf(candidate)) ?? [];
    if (members.length === 1 || members[0] !== candidate) return '';
    return `${unfolded.has(groupOf(candidate)) ? '▾' : '▸'} ${members.length}`;
  };
  const rows = fillTable('candidates', shown, {
    ...(folds ? {'Parts': parts} : {}),
    'UTC': (candidate) => plainDate(candidate.utc),
    'S/N': (candidate) => fixed(candidate.snr, 1),
    'DM': (candidate) => fixed(candidate.dm, 1),
    'Hz/s': (candidate) => fixed(candidate.drift_hz_s, 3),
    'MHz': (candidate) => candidate.kind === 'drift' ? fixed(candidate.frequency_mhz, 6) : '',
    'Beam': (candidate) => String(candidate.beam ?? 'mean'),
    'Source': (candidate) => candidate.source ?? '',
    'Verdict': (candidate) => candidate.verdict,
    ...(candidates.some(({known}) => known) ? {'Known': (candidate) => candidate.known ?? ''} : {}),
    ...(candidates.some(({label}) => label) ? {'Label': (candidate) => candidate.label ?? ''} : {}),
  });
  rows.forEach((row, i) => {
    offer(row, shown[i]);
    takeEnter(row);
    if (folds && parts(shown[i])) row.cells[0].onclick = () => setTimeout(toggleGroup, 0, shown[i]);
    if (shown[i].id === focused) row.focus({preventScroll: true});
  });
  for (const heading of element('candidates').querySelectorAll('th')) {
    const field = SORT_FIELDS[heading.title];
    if (field === undefined) continue;
    heading.setAttribute('aria-sort', field === (query.sort ?? '') ? 'descending' : 'none');
    heading.onclick = () => {
      control(filters, 'sort').value = field;
      restart();
    };
  }
  const charts = element('charts');
  charts.replaceChildren();
  drawChart(charts, shown.filter((candidate) => candidate.kind === 'pulse'), 'dm', 'DM (pc/cm³)');
  drawChart(charts, shown.filter((candidate) => candidate.kind === 'drift'), 'drift_hz_s', 'drift (Hz/s)');
  const which = !partial ? '' : query.sort ? 'The highest ' : 'The newest ';
  element('count').textContent = `${which}${candidates.length} candidate(s)${
      folds ? ` in ${byGroup.size} group(s)` : ''}${searching ? '; looking further back' : ''}.`;
  element('older').textContent = query.sort ? 'Show more' : 'Show older';
  element('older').hidden = !listing.extensible;
}

let followAfter = 0;

// Until the user chooses, the picture is the first candidate's. Each stays for ten polls, so that its cut-out
// has time to come.
function followFirst() {
  const first = listing.candidates[0];
  if (steered || !first || first.id === chosen?.id || performance.now() < followAfter) return;
  followAfter = performance.now() + 10 * POLL_MS;
  choose(first);
}

let wake = () => {};

async function followCandidates() {
  for (;;) {
    const current = listing;
    let pause = current.query.sort ? SORTED_POLLS * POLL_MS : POLL_MS;
    try {
      if (await current.update() && current === listing) showListing();
      followFirst();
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

function restart() {
  listing.replaced = true;
  listing = newListing();
  followAfter = 0;
  history.replaceState(null, '', `?${new URLSearchParams({verdict: '', ...valuesOf(filters)})}`);
  wake();
}

// The table that the keys step through: that in which a row was last chosen.
let stepped = element('candidates');

/** @param {number} by */
function step(by) {
  const rows = [.../** @type {NodeListOf<HTMLElement>} */ (stepped.querySelectorAll('tr[data-id]'))];
  const place = rows.findIndex((row) => row.dataset.id === chosen?.id);
  const next = rows[place < 0 ? 0 : place + by];
  next?.click();
  next?.focus();
}

// The keys that come while a label is on its way wait for it, so that each label goes to its own candidate.
let pending = Promise.resolve();

/** @param {string} text @param {number} then the rows to step by afterwards */
async function label(text, then = 0) {
  if (element('labels').hidden || !await labelChosen(text)) return;
  for (const candidate of listing.candidates) {
    if (candidate.id === chosen?.id) candidate.label = chosen.label;
  }
  showListing();
  if (then !== 0) step(then);
}

/** @param {number} factor */
function zoom(factor) {
  control(view, 'zoom').value =
      String(Math.min(Math.max(Number(control(view, 'zoom').value || 1) * factor, 0.5), 512));
  redraw();
}

/** @type {Record<string, () => void|Promise<void>>} */
const KEYS = {
  'j': () => step(1),
  'ArrowDown': () => step(1),
  'k': () => step(-1),
  'ArrowUp': () => step(-1),
  '+': () => zoom(2),
  '-': () => zoom(0.5),
  'c': () => control(view, 'cadence').click(),
  'g': () => listing.candidates.filter(({id}) => id === chosen?.id).forEach(toggleGroup),
};

for (const button of element('labels').querySelectorAll('button')) {
  button.onclick = () => label(button.value);
  KEYS[button.dataset.key ?? ''] = () => label(button.value, 1);
}
document.onkeydown = (event) => {
  const typing =
      event.target instanceof Element && event.target.matches('select, input:not([type=checkbox])');
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  pending = pending.then(KEYS[event.key]);
};
for (const id of ['candidates', 'history'])
  element(id).addEventListener('click', () => stepped = element(id));
for (const form of document.forms) form.onsubmit = (event) => event.preventDefault();
filters.onchange = restart;
view.onchange = redraw;
element('own-label').onkeydown = (event) => {
  if (event.key === 'Enter') label(/** @type {HTMLInputElement} */ (event.target).value.trim());
};
element('older').onclick = () => {
  listing.extend();
  wake();
};
// Interference is a source too, so the verdict `candidate`, with which the form starts, is not passed on.
element('find-sources').onclick = () => showSources(Object.fromEntries(
    Object.entries(listing.query)
        .filter(([key, value]) => key !== 'sort' && !(key === 'verdict' && value === 'candidate'))));
new URLSearchParams(location.search).forEach((value, key) => {
  const field = filters.elements.namedItem(key);
  if (field instanceof HTMLInputElement && field.type === 'checkbox') {
    field.checked = true;
  } else if (field instanceof HTMLInputElement || field instanceof HTMLSelectElement) {
    field.value = value;
  }
});
listing = newListing();
followCandidates();
followHealth();
element('labels').hidden = !(await (await ask('api/page')).json()).allow_labels;

// What the page's scripts share. Everything from the logs goes into the page as text, and never as markup.

/**
 * A Dot is what a chart and a picture need. `before` tells the server where in the log to look for it.
 * @typedef {{id: string, snr: number, utc: string, mjd: number, source: ?string, dm?: number, drift_hz_s?:
 * number, frequency_mhz?: number, verdict?: string, reason?: string, label?: string, before?: string}} Dot
 * @typedef {Dot & {kind: string, verdict: string, beam: ?number, group?: string, track_id?: string, known?:
 * ?string}} Candidate
 * @typedef {string|{text: string, bad: boolean}} Cell
 */

// A judgement, which trades freshness against the load on the server and the browser.
export const POLL_MS = 1000;

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

// The fields of a form that are filled in.
/** @param {HTMLFormElement} form */
export function valuesOf(form) {
  /** @type {Record<string, string>} */
  const values = {};
  new FormData(form).forEach((value, key) => {
    if (value !== '') values[key] = String(value);
  });
  return values;
}

// Status 202 means that the server is still working on the answer, so this asks again while it is `wanted`.
/**
 * @param {string} path @param {Record<string, string>} query @param {{method?: string, wanted?: () =>
 *     boolean}} how
 */
export async function ask(path, query = {}, {method = 'GET', wanted = () => true} = {}) {
  for (;;) {
    const reply = await fetch(`${path}?${new URLSearchParams(query)}`, {method});
    if (!reply.ok) throw new Error(await reply.text());
    if (reply.status !== 202) return reply;
    await new Promise((resume) => setTimeout(resume, POLL_MS / 4));
    if (!wanted()) throw new Error('');
  }
}

/** @param {unknown} error */
export const causeOf = (error) => error instanceof Error ? error.message : String(error);

// Fills a table with a row for each item, and returns those rows. `columns` maps each heading to the function
// that gives an item's cell.
/** @template T @param {string} id @param {T[]} items @param {Record<string, (item: T) => Cell>} columns */
export function fillTable(id, items, columns) {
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

// Makes Enter on a row do what a click does.
/** @param {HTMLElement} row */
export function takeEnter(row) {
  row.tabIndex = 0;
  row.onkeydown = (event) => {
    if (event.key === 'Enter') row.click();
  };
}

/** @param {number|null|undefined} value @param {number} decimals */
export const fixed = (value, decimals) => value?.toFixed(decimals) ?? '';
/** @param {string} utc */
export const plainDate = (utc) => utc.replace('T', ' ').replace('Z', '');

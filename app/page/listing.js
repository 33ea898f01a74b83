// Fetches the candidates that pass one set of filters.

import {ask} from './common.js';

/**
 * @typedef {import('./common.js').Candidate} Candidate
 * @typedef {{candidates: Candidate[], older: ?string, newer: string}} Page
 */

// These are judgements, which trade depth against the load on the server and the browser.
export const PAGE_SIZE = 200;  // candidates in one request
const MOST_EXTRA = 2000;       // new candidates that may pile up before the list starts again from the newest
const MOST_SORTED = 1000;      // the server gives no more at once

// The candidates are the newest first, or with `sort` in the query the highest first. A change of the query
// makes a new Listing. `older` and `newer` are the places in the log from which to go on; `older` is null
// once its start is reached.
export class Listing {
  /** @param {Record<string, string>} query */
  constructor(query) {
    this.query = query;
    /** @type {Candidate[]} */
    this.candidates = [];
    /** @type {?string} */
    this.older = null;
    this.newer = '';
    this.wanted = PAGE_SIZE;
    this.replaced = false;
  }

  /** @param {Record<string, string>} places @returns {Promise<Page>} */
  async page(places, limit = PAGE_SIZE) {
    const query = {...this.query, ...places, limit: String(limit)};
    /** @type {Page} */
    const page = await (await ask('api/candidates', query, {wanted: () => !this.replaced})).json();
    for (const candidate of page.candidates) candidate.before = page.newer;
    return page;
  }

  get searching() {
    return this.older !== null && this.candidates.length < this.wanted;
  }

  // Whether the log may have candidates that pass and are not listed.
  get partial() {
    return this.query.sort ? this.candidates.length === this.wanted : this.older !== null;
  }

  get extensible() {
    return this.partial && !this.searching && !(this.query.sort && this.wanted >= MOST_SORTED);
  }

  extend() {
    this.wanted = this.candidates.length + PAGE_SIZE;
    if (this.query.sort) this.newer = '';
  }

  // Fetches one page, and returns whether anything changed.
  async update() {
    if (this.query.sort) {
      const after = this.newer;
      const page = await this.page({after}, this.wanted);
      if (page.newer === after) return false;
      ({candidates: this.candidates, newer: this.newer} = page);
      return true;
    }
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

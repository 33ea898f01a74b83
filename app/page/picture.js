// The chosen candidate: which it is, its picture, and its label.

import {ask, causeOf, element, POLL_MS, valuesOf} from './common.js';

/** @typedef {import('./common.js').Dot} Dot */

// A stream's cut-out may come this many polls of two seconds after its candidate.
const PICTURE_TRIES = 60;

const picture = /** @type {HTMLImageElement} */ (element('picture'));
export const view = /** @type {HTMLFormElement} */ (element('view'));

/** @type {?Dot} */
export let chosen = null;
// Whether the user has chosen one.
export let steered = false;
// Counts the pictures that were asked for, so that a late answer cannot replace a newer one.
let asked = 0;

// Makes a click on the row or dot choose that candidate.
/** @param {SVGElement|HTMLElement} target @param {Dot} candidate */
export function offer(target, candidate) {
  target.dataset.id = candidate.id;
  target.classList.toggle('chosen', candidate.id === chosen?.id);
  target.onclick = () => {
    steered = true;
    choose(candidate);
  };
}

/** @param {Dot} candidate */
export function choose(candidate) {
  chosen = candidate;
  document.querySelectorAll('[data-id]').forEach((target) => {
    target.classList.toggle('chosen', target.getAttribute('data-id') === candidate.id);
  });
  redraw();
}

export function redraw() {
  if (chosen) showPicture(chosen, ++asked, PICTURE_TRIES);
}

// A stream's cut-out is written a little after its candidate, so a missing picture is asked for again.
/** @param {Dot} candidate @param {number} number @param {number} tries */
async function showPicture(candidate, number, tries) {
  const wanted = () => number === asked;
  if (!wanted()) return;
  const {cadence, ...settings} = valuesOf(view);
  const stacked = cadence !== undefined && candidate.dm === undefined;
  const query = {id: candidate.id, before: candidate.before ?? '', ...(stacked ? {} : settings)};
  if (stacked) element('caption').textContent = 'Comparing the scans…';
  /** @type {?Blob} */
  let image = null;
  let caption = candidate.reason ? `${candidate.id}: ${candidate.reason}` : candidate.id;
  try {
    image = await (await ask(stacked ? 'api/cadence' : 'api/picture', query, {wanted})).blob();
  } catch (error) {
    caption = `No picture of ${candidate.id}: ${causeOf(error)}`;
    if (tries > 1 && !stacked) setTimeout(() => showPicture(candidate, number, tries - 1), 2 * POLL_MS);
  }
  if (!wanted()) return;
  URL.revokeObjectURL(picture.src);
  if (image) picture.src = URL.createObjectURL(image);
  picture.hidden = !image;
  element('caption').textContent = caption;
}

// Labels the chosen candidate, and returns whether the server has kept the label. The label `none` removes
// one.
/** @param {string} label */
export async function labelChosen(label) {
  const candidate = chosen;
  if (!candidate) return false;
  steered = true;
  try {
    await ask('api/label', {id: candidate.id, label}, {method: 'POST'});
  } catch (error) {
    element('label-notice').textContent = `${candidate.id} is not labelled: ${causeOf(error)}`;
    return false;
  }
  element('label-notice').textContent = '';
  candidate.label = label === 'none' ? undefined : label;
  return true;
}

import type { Labels } from './actor.ts';
import { invalidRequest } from './error.ts';

const MAX_LABELS = 64;
const KEY = /^[A-Za-z0-9][\w./-]{0,62}$/;
const VALUE = /^[A-Za-z0-9][\w./:@+-]{0,127}$/;

/** The selector that matches every host. */
export const EVERY_HOST = '*';

function quoted(text: string): string {
  return JSON.stringify(text.slice(0, 140));
}

export function checkLabels(labels: Labels): Labels {
  const entries = Object.entries(labels);
  if (entries.length > MAX_LABELS) throw invalidRequest(`There are over ${MAX_LABELS} labels.`);
  for (const [key, value] of entries) {
    if (!KEY.test(key)) {
      const next = 'Use up to 63 letters, digits and ._/- , starting with a letter or digit.';
      throw invalidRequest(`${quoted(key)} cannot be a label's key.`, next);
    }
    if (!VALUE.test(value)) {
      const next = 'Use up to 128 letters, digits and ._/:@+- , starting with a letter or digit.';
      throw invalidRequest(`${quoted(value)} cannot be the value of the label ${key}.`, next);
    }
  }
  return labels;
}

/** Reads `env=prod,team=ml`. */
export function parseLabels(text: string): Labels {
  const labels = new Map<string, string>();
  // Only an empty text means no labels: a stray comma may be a variable that was not set.
  for (const term of text.trim() === '' ? [] : text.split(',')) {
    const [key = '', value, extra] = term.split('=').map((part) => part.trim());
    if (value === undefined || extra !== undefined || key.endsWith('!')) {
      const next = 'Write it like env=prod,team=ml.';
      throw invalidRequest(`${quoted(term.trim())} is not of the form key=value.`, next);
    }
    if ((labels.get(key) ?? value) !== value) {
      throw invalidRequest(`${quoted(key)} has two values, and a host has one.`, 'Keep one.');
    }
    labels.set(key, value);
  }
  return checkLabels(Object.fromEntries(labels));
}

export function parseSelector(text: string): Labels {
  return text.trim() === EVERY_HOST ? {} : parseLabels(text);
}

export function formatSelector(labels: Labels): string {
  return Object.keys(labels)
    .sort()
    .map((key) => `${key}=${labels[key]}`)
    .join(',');
}

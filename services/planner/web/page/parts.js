// Building blocks of the views. Text only ever enters the page as text nodes and attribute values.

import { fragmentWith } from './place.js';

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

export const count = (number) => number.toLocaleString('en-US');

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

export const shorten = (text, length) =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

export const shortId = (id) => id.slice(0, 8);

const threeDigits = (number) => String(Number(number.toPrecision(number < 1000 ? 3 : 4)));

export function bytes(size) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  const power = size < 1 ? 0 : Math.floor(Math.log2(size) / 10);
  return `${threeDigits(size / 1024 ** power)} ${units[power]}`;
}

export function duration(micros) {
  if (micros < 1e3) return `${Math.max(0, Math.round(micros))} µs`;
  if (micros < 1e6) return `${threeDigits(micros / 1e3)} ms`;
  if (micros < 120e6) return `${threeDigits(micros / 1e6)} s`;
  return micros < 7200e6 ? `${threeDigits(micros / 60e6)} min` : `${threeDigits(micros / 3600e6)} h`;
}

export const elapsed = (from, to, now) => (from ? duration((to ?? now) - from) : '');

export function clock(micros) {
  const date = new Date(micros / 1e3);
  const today = date.toDateString() === new Date().toDateString();
  return today ? date.toLocaleTimeString() : date.toLocaleString();
}

export const fileAndLine = (callSite) => callSite.split('/').pop();

/** A call site without its folders, which show on hover. */
export const site = (callSite) => html('span', { title: callSite }, fileAndLine(callSite));

export const link = (path, ...children) => html('a', { href: `#${path}` }, children);
export const muted = (...children) => html('p', { class: 'muted' }, children);
export const card = (...children) => html('div', { class: 'card' }, children);
export const badge = (text, tone = text) => html('span', { class: `badge ${tone}` }, text);
export const note = (tone, ...children) => html('div', { class: `note ${tone}` }, children);
export const segment = (title, ...children) => html('section', {}, html('h2', {}, title), children);

/** A link that changes only the parameters of the view. */
export const control = (changes, ...children) =>
  html('a', { class: 'stays', href: fragmentWith(changes) }, children);

export const isNarrow = () => matchMedia('(max-width: 760px)').matches;

export const percent = (share) => (share > 0 && share < 0.005 ? '<1%' : `${Math.round(100 * share)}%`);

/** An error, and beside it what the task had printed. */
export const failure = (tone, heading, error, printed) => note(tone, heading, html('pre', {}, error),
  printed && html('div', { class: 'printed' }, html('small', {}, 'What the task printed'),
    html('div', {}, html('pre', {}, printed))));

export const states = (work) =>
  [badge(work.state), work.resubmissions > 0 && badge('resubmitted', 'warning'),
    work.lost_tasks > 0 && badge('lost tasks', 'warning')];

export function bar(part, whole, tone, width = 80) {
  const filled = whole > 0 ? Math.min(1, part / whole) * width : 0;
  return svg('svg', { class: `bar ${tone}`, width, height: 6, 'aria-hidden': true },
    svg('rect', { class: 'track', width, height: 6, rx: 3 }),
    svg('rect', { class: 'fill', width: filled, height: 6, rx: 3 }));
}

export const progress = (work) =>
  [bar(work.done, work.tasks, work.state), `${count(work.done)} / ${count(work.tasks)}`];

/** Labelled values; those that are empty are left out. */
export const facts = (values) =>
  card(html('dl', {}, Object.entries(values).map(([name, value]) =>
    value && html('div', {}, html('dt', {}, name), html('dd', {}, value)))));

/**
 * Each column is [heading, the cell of a row, optionally a class]. `headCell` may make more of a
 * heading. On a narrow screen each row becomes a block, whose cells are labelled.
 */
export function table(rows, columns, ifEmpty, headCell = (heading) => heading) {
  if (rows.length === 0) return card(html('span', { class: 'muted' }, ifEmpty));
  return card(html('table', {},
    html('thead', {}, html('tr', {}, columns.map(([heading, , kind = '']) =>
      html('th', { scope: 'col', class: kind }, headCell(heading))))),
    html('tbody', {}, rows.map((row) => html('tr', {}, columns.map(([heading, cell, kind = '']) =>
      html('td', { class: kind, 'data-label': heading }, cell(row))))))));
}

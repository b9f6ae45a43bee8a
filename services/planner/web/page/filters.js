// A table that can be searched, filtered and sorted. All the choices are in the address.

import { control, count, html, table } from './parts.js';
import { place } from './place.js';

function choice(name, label, values, chosen = '') {
  const options = [...new Set([...values, chosen])].filter(Boolean).sort((a, b) => a.localeCompare(b));
  const option = (value, text) => html('option', { value, ...(value === chosen && { selected: '' }) }, text);
  return html('select', { class: 'filter', name, 'aria-label': label },
    option('', `Any ${label.toLowerCase()}`), options.map((value) => option(value, value)));
}

const compare = (a, b) => (typeof a === 'string' ? a.localeCompare(b, 'en', { numeric: true }) : a - b);

/**
 * `columns` are as for table(), and may have a fourth item: what to sort a row by.
 * `filters` maps a parameter's name to [its label, a row's value]. `texts` gives what is searched.
 */
export function filteredTable(rows, { columns, filters, texts, ifEmpty }) {
  const { parameters } = place();
  const { q: search = '', sort = '' } = parameters;
  const words = search.toLowerCase().split(/\s+/);
  const shown = rows.filter((row) => {
    const text = texts(row).join('\n').toLowerCase();
    return words.every((word) => text.includes(word)) && Object.entries(filters)
      .every(([name, [, valueOf]]) => !parameters[name] || valueOf(row) === parameters[name]);
  });

  const nameOf = (heading) => heading.toLowerCase().replaceAll(' ', '_');
  const keyOf = (name) => columns.find(([heading]) => nameOf(heading) === name)?.[3];
  const key = keyOf(sort.replace(/^-/, ''));
  if (key) shown.sort((a, b) => (sort.startsWith('-') ? -1 : 1) * compare(key(a), key(b)));
  const headCell = (heading) => {
    const name = nameOf(heading);
    if (!keyOf(name)) return heading;
    // Of numbers, the largest are wanted first.
    const [first, second] = typeof keyOf(name)(rows[0]) === 'string' ? [name, `-${name}`] : [`-${name}`, name];
    const next = { [first]: second, [second]: '' }[sort] ?? first;
    return control({ sort: next }, heading, { [name]: ' ↑', [`-${name}`]: ' ↓' }[sort]);
  };

  return [
    html('div', { class: 'controls', role: 'search' },
      html('input', {
        class: 'filter', name: 'q', type: 'search', value: search, placeholder: 'Search', 'aria-label': 'Search',
      }),
      Object.entries(filters).map(([name, [label, valueOf]]) =>
        choice(name, label, rows.map(valueOf), parameters[name])),
      html('span', { class: 'muted' }, `${count(shown.length)} of ${count(rows.length)}`)),
    table(shown, columns, rows.length > 0 ? 'None matches.' : ifEmpty, headCell),
  ];
}

// A job's graph of stages. The stages that a loop repeats are folded into one box each.

import { control, fileAndLine, html, isNarrow, muted, plural, shorten, svg } from './parts.js';
import { place } from './place.js';

const box = { width: 250, padding: 12, line: 17, head: 46, letters: 32 };
const gap = { along: 48, across: 16, margin: 4 };
const maxSteps = 8;
const folding = { minStages: 9, minRepeats: 3 };
const zooms = { min: 0.01, readable: 0.6, max: 2, step: 1.5 };

/** Each box has the stages that run the same operations from the same lines, in their order. */
function fold(stages) {
  const signature = (stage) => JSON.stringify(stage.steps.map((step) => [step.name, step.call_site]));
  const alike = new Map(stages.map((stage) => [signature(stage), []]));
  for (const stage of stages) alike.get(signature(stage)).push(stage);
  return [...alike.values()]
    .flatMap((group) => (group.length >= folding.minRepeats ? [group] : group.map((stage) => [stage])))
    .sort((a, b) => a[0].id - b[0].id);
}

/** The stage of a box that most needs a look. */
const foremost = (stages) => ['failed', 'running', 'stopped', 'waiting']
  .map((state) => stages.find((stage) => stage.state === state)).find(Boolean) ?? stages.at(-1);

/** A box's lines of text, each with what goes on the left and on the right. */
function linesOf({ steps, steps_omitted: omitted }) {
  const shown = steps.length <= maxSteps && omitted === 0 ? steps
    : [...steps.slice(0, maxSteps / 2), { name: '…', call_site: '' }, ...steps.slice(1 - maxSteps / 2)];
  return shown.flatMap((step) => {
    const left = shorten(step.name, step.cached ? 15 : 24) + (step.cached ? ' (cached)' : '');
    const site = fileAndLine(step.call_site);
    const room = box.letters - left.length;
    const line = { left, right: site.length > room ? `…${site.slice(1 - room)}` : site };
    if (!step.dataset) return [line];
    // A file's dataset is named by its path, whose end says most.
    const { dataset } = step;
    const name = dataset.length > box.letters ? `${dataset.slice(0, 12)}…${dataset.slice(13 - box.letters)}` : dataset;
    return [line, { left: name, right: '', kind: 'dataset' }];
  });
}

/**
 * Puts each box in the rank after its last parent's. Ranks run from left to right, or downwards on a
 * narrow screen. Parents come first in `groups`, so the edge that closes a loop is left out.
 */
function layOut(groups, downwards) {
  const placeOf = new Map();
  const ranks = [];
  const places = groups.map((stages) => {
    const parents = [...new Set(stages.flatMap((stage) => stage.parents).map((id) => placeOf.get(id)))]
      .filter(Boolean);
    const lines = linesOf(foremost(stages));
    const rank = Math.max(0, ...parents.map((parent) => parent.rank + 1));
    const made = { stages, parents, rank, lines, width: box.width, height: box.head + lines.length * box.line + 6 };
    (ranks[rank] ??= []).push(made);
    for (const stage of stages) placeOf.set(stage.id, made);
    return made;
  });
  const [along, length, across, breadth] = downwards ? ['y', 'height', 'x', 'width'] : ['x', 'width', 'y', 'height'];
  let start = gap.margin;
  for (const rank of ranks) {
    let side = gap.margin;
    for (const one of rank) {
      Object.assign(one, { [along]: start, [across]: side });
      side += one[breadth] + gap.across;
    }
    start += Math.max(...rank.map((one) => one[length])) + gap.along;
  }
  const extent = (from, size) => Math.max(...places.map((one) => one[from] + one[size])) + gap.margin;
  return { places, width: extent('x', 'width'), height: extent('y', 'height') };
}

/** An edge that skips a rank passes behind the boxes there. */
function edge(from, to, downwards) {
  const at = (along, across) => (downwards ? `${across} ${along}` : `${along} ${across}`);
  const side = (one) => (downwards ? one.x + one.width / 2 : one.y + 34);
  const [start, end] = downwards ? [from.y + from.height, to.y] : [from.x + from.width, to.x];
  const [a, b, tip, bend] = [side(from), side(to), end - 7, end - gap.along / 2];
  return [
    svg('path', { d: `M${at(start, a)}L${at(end - gap.along, a)}C${at(bend, a)} ${at(bend, b)} ${at(tip, b)}` }),
    svg('path', { class: 'arrow', d: `M${at(tip, b - 4)}L${at(end, b)}L${at(tip, b + 4)}z` }),
  ];
}

function stageBox(job, { stages, lines, x, y, width, height }) {
  const stage = foremost(stages);
  const sum = (field) => stages.reduce((total, one) => total + one[field], 0);
  const [left, right] = [x + box.padding, x + width - box.padding];
  const resubmitted = sum('resubmissions') > 0;
  const share = sum('tasks') > 0 ? sum('done') / sum('tasks') : 0;
  const tone = resubmitted && stage.state !== 'failed' ? 'warning' : stage.state;
  const text = (attributes, row, content) => svg('text', { y: y + row, ...attributes }, content);
  return svg('a', { href: `#/jobs/${job.id}/stages/${stage.id}`, class: tone },
    svg('title', {}, stage.steps.map((step) => `${step.name} ${step.call_site} ${step.dataset}`).join('\n')),
    stages.length > 1 && svg('rect', { class: 'box behind', x: x + 3, y: y + 3, width, height, rx: 6 }),
    svg('rect', { class: 'box', x, y, width, height, rx: 6 }),
    text({ x: left, 'font-weight': 600 }, 22, stages.length > 1 ? `${stages.length} stages` : `Stage ${stage.id}`),
    text({ x: right, class: 'toned', 'text-anchor': 'end' }, 22, stage.state + (resubmitted ? ', resubmitted' : '')),
    svg('rect', { class: 'track', x: left, y: y + 32, width: right - left, height: 4, rx: 2 }),
    svg('rect', { class: 'fill', x: left, y: y + 32, width: share * (right - left), height: 4, rx: 2 }),
    lines.map((line, index) => {
      const row = box.head + 11 + index * box.line;
      return [
        text({ x: left, class: line.kind ?? '' }, row, line.left),
        text({ x: right, class: 'muted', 'text-anchor': 'end' }, row, line.right),
      ];
    }));
}

/** The width inside the graph's card. */
function room() {
  const main = document.querySelector('main');
  return main.clientWidth - 2 * parseFloat(getComputedStyle(main).paddingLeft) - 36;
}

export function graph(job) {
  const { zoom: chosen, unfold } = place().parameters;
  const folded = job.stages.length >= folding.minStages ? fold(job.stages) : job.stages;
  const canFold = folded.length < job.stages.length;
  const downwards = isNarrow();
  const { places, width, height } = layOut(canFold && !unfold ? folded : job.stages.map((stage) => [stage]), downwards);

  const bounded = (zoom) => Math.min(zooms.max, Math.max(zooms.min, zoom));
  const fit = Math.min(1, room() / width);
  const zoom = chosen === 'fit' ? fit : bounded(Number(chosen) || Math.max(fit, zooms.readable));
  const zoomed = (factor) => ({ zoom: bounded(zoom * factor).toPrecision(2) });
  return [
    job.stages_omitted && muted(`Only the ${job.stages.length} stages nearest the result are kept.`),
    html('div', { class: 'controls buttons' },
      control(zoomed(1 / zooms.step), 'Zoom out'), control(zoomed(zooms.step), 'Zoom in'),
      control({ zoom: 'fit' }, 'Fit'),
      canFold && control({ unfold: unfold ? '' : 'yes', zoom: '' },
        unfold ? 'Fold repeated stages' : `Unfold all ${plural(job.stages.length, 'stage')}`)),
    html('div', { class: 'card scrolls' },
      svg('svg', {
        class: 'graph', width: width * zoom, height: height * zoom, viewBox: `0 0 ${width} ${height}`,
        role: 'group', 'aria-label': 'Stages',
      },
      places.map((to) => to.parents.map((from) => edge(from, to, downwards))),
      places.map((one) => stageBox(job, one)))),
  ];
}

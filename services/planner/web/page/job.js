// The view of one job, with its graph of stages.

import { appLink, jobTitle } from './lists.js';
import {
  bytes, card, clock, count, duration, elapsed, facts, fileAndLine, html, link, muted, note,
  progress, segment, shortId, shorten, site, states, svg, table,
} from './parts.js';
import { findings } from './stage.js';

const box = { width: 250, padding: 12, line: 17, head: 46, gapX: 48, gapY: 16, margin: 4 };
const maxSteps = 5;

function shownSteps(stage) {
  // One operation may take several identical steps, which are shown once.
  const steps = [...new Map(stage.steps.map((step) => [JSON.stringify(step), step])).values()];
  if (steps.length <= maxSteps && stage.steps_omitted === 0) return steps;
  return [...steps.slice(0, 2), { name: '…', call_site: '' }, ...steps.slice(2).slice(-2)];
}

/** Puts each stage in the column after its last parent's. Parents come first in `stages`. */
function layOut(stages) {
  const places = new Map();
  const filled = [];
  for (const stage of stages) {
    const parents = stage.parents.map((id) => places.get(id)).filter(Boolean);
    const column = Math.max(0, ...parents.map((parent) => parent.column + 1));
    const height = box.head + shownSteps(stage).length * box.line + 6;
    const x = box.margin + column * (box.width + box.gapX);
    const y = filled[column] ?? box.margin;
    filled[column] = y + height + box.gapY;
    places.set(stage.id, { stage, parents, column, x, y, height });
  }
  return {
    places: [...places.values()],
    width: filled.length * (box.width + box.gapX) - box.gapX + 2 * box.margin,
    height: Math.max(...filled) - box.gapY + box.margin,
  };
}

function edge(from, to) {
  const [x1, y1, x2, y2] = [from.x + box.width, from.y + 34, to.x - 7, to.y + 34];
  const bend = x2 - box.gapX / 2;
  // An edge that skips a column passes behind the boxes there.
  return [
    svg('path', { d: `M${x1} ${y1}H${to.x - box.gapX}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}` }),
    svg('path', { class: 'arrow', d: `M${x2} ${y2 - 4}l7 4l-7 4z` }),
  ];
}

function stageBox(job, { stage, x, y, height }) {
  const [left, right] = [x + box.padding, x + box.width - box.padding];
  const state = stage.state + (stage.resubmissions > 0 ? ', resubmitted' : '');
  const share = stage.tasks > 0 ? stage.done / stage.tasks : 0;
  const tone = stage.resubmissions > 0 && stage.state !== 'failed' ? 'warning' : stage.state;
  const text = (attributes, row, content) => svg('text', { y: y + row, ...attributes }, content);
  return svg('a', { href: `#/jobs/${job.id}/stages/${stage.id}`, class: tone },
    svg('title', {}, stage.steps.map((step) => `${step.name} ${step.call_site}`).join('\n')),
    svg('rect', { class: 'box', x, y, width: box.width, height, rx: 6 }),
    text({ x: left, 'font-weight': 600 }, 22, `Stage ${stage.id}`),
    text({ x: right, class: 'toned', 'text-anchor': 'end' }, 22, state),
    svg('rect', { class: 'track', x: left, y: y + 32, width: right - left, height: 4, rx: 2 }),
    svg('rect', { class: 'fill', x: left, y: y + 32, width: share * (right - left), height: 4, rx: 2 }),
    shownSteps(stage).map((step, index) => {
      const row = box.head + 11 + index * box.line;
      const name = shorten(step.name, step.cached ? 11 : 18) + (step.cached ? ' (cached)' : '');
      const place = fileAndLine(step.call_site);
      const room = 32 - name.length;
      return [
        text({ x: left }, row, name),
        text({ x: right, class: 'muted', 'text-anchor': 'end' }, row,
          place.length > room ? `…${place.slice(1 - room)}` : place),
      ];
    }));
}

function graph(job) {
  const { places, width, height } = layOut(job.stages);
  return card(svg('svg', { class: 'graph', width, height, role: 'group', 'aria-label': 'Stages' },
    places.map((place) => place.parents.map((parent) => edge(parent, place))),
    places.map((place) => stageBox(job, place))));
}

function stageSummary(stage) {
  const reason = stage.attempts.findLast((attempt) => attempt.reason)?.reason;
  const remarks = [reason && `Resubmitted: ${reason}.`, ...findings(stage)].filter(Boolean);
  return [stage.name, ' ', html('span', { class: 'muted' }, site(stage.call_site)),
    remarks.map((remark) => html('small', { class: 'warning' }, remark))];
}

function stageTable(job) {
  const measure = (name, statistic, format) => (stage) =>
    (stage.metrics[name][statistic] > 0 ? format(stage.metrics[name][statistic]) : '');
  return table(job.stages, [
    ['Stage', (stage) => link(`/jobs/${job.id}/stages/${stage.id}`, `Stage ${stage.id}`)],
    ['Ends in', stageSummary, 'wide'],
    ['State', states],
    ['Tasks', (stage) => (stage.state === 'skipped' ? 'output reused' : progress(stage))],
    ['Took', (stage) => elapsed(stage.started_us, stage.ended_us, job.now_us), 'number'],
    ['Slowest task', measure('duration_us', 'max', duration), 'number'],
    ['Input', measure('input_bytes', 'total', bytes), 'number'],
    ['Shuffled', measure('shuffle_written_bytes', 'total', bytes), 'number'],
  ], 'No stage has been planned yet.');
}

export const jobView = (job) => [
  html('h1', {}, jobTitle(job) || `Job ${job.number}`, states(job)),
  facts({
    Job: html('code', {}, `${shortId(job.app)}-${job.number}`),
    Application: appLink(job),
    User: job.user,
    Action: [job.name, job.call_site && ' at ', site(job.call_site)],
    Group: job.group,
    Submitted: clock(job.submitted_us),
    Took: elapsed(job.submitted_us, job.ended_us, job.now_us),
    Tasks: progress(job),
  }),
  html('div', {},
    job.notice && note('warning', job.notice),
    job.error && note(job.state, html('pre', {}, job.error))),
  job.stages.length > 0 && segment('Stage graph',
    job.stages_omitted && muted(`Only the ${job.stages.length} stages nearest the result are kept.`),
    graph(job)),
  segment('Stages', stageTable(job)),
];

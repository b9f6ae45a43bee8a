// A stage's tasks over time, in a lane for each executor.

import { badge, card, count, duration, html, isNarrow, muted, plural, shortId, svg } from './parts.js';

const lanes = { max: 40, maxRows: 16, row: 12, label: 18, gap: 8, axis: 22 };

function toneOf(task, isSlow) {
  if (task.status === 'killed' || task.status === 'running') return task.status;
  if (task.status !== 'succeeded') return 'failed';
  return isSlow(task) ? 'warning' : 'task';
}

/** Gives each task the first row that is free when it starts. */
function packRows(tasks) {
  const freeAt = [];
  return tasks.sort((a, b) => a.started_us - b.started_us).map((task) => {
    let row = freeAt.findIndex((free) => free <= task.started_us + task.duration_us / 10);
    if (row < 0) row = Math.min(freeAt.length, lanes.maxRows - 1);
    freeAt[row] = task.started_us + task.duration_us;
    return { task, row };
  });
}

function ticks(span) {
  const most = isNarrow() ? 4 : 8;
  const magnitude = 10 ** Math.floor(Math.log10(span / most));
  const step = magnitude * [1, 2, 5, 10].find((factor) => span / (magnitude * factor) <= most);
  return Array.from({ length: Math.floor(span / step) + 1 }, (_, index) => index * step);
}

/** The stage's executors, with the tasks that they are still running. */
function executorsOf(stage) {
  const byId = new Map(stage.executors.map((executor) => [executor.id, { ...executor }]));
  for (const { executor: id, started_us: start, duration_us: time } of stage.running) {
    const { tasks, first_us: first, last_us: last } = byId.get(id) ?? { tasks: 0, first_us: start, last_us: 0 };
    byId.set(id, { id, tasks: tasks + 1, first_us: Math.min(first, start), last_us: Math.max(last, start + time) });
  }
  return [...byId.values()];
}

export function timeline(stage, isSlow) {
  const key = (task) => `${task.executor} ${task.partition} ${task.started_us}`;
  const known = [stage.sample, stage.slowest, stage.errors, stage.killed, stage.running].flat()
    .filter((task) => task.started_us);
  const tasks = [...new Map(known.map((task) => [key(task), task])).values()];
  const all = executorsOf(stage).sort((a, b) => b.last_us - a.last_us);
  const executors = all.slice(0, lanes.max).sort((a, b) => a.id.localeCompare(b.id));
  const start = Math.min(...all.map((executor) => executor.first_us));
  const span = Math.max(10, all[0].last_us - start);
  const percent = (micros) => `${(100 * micros) / span}%`;
  const extent = (from, micros) =>
    ({ x: percent(from - start), width: percent(Math.max(micros, span / 600)) });

  let y = lanes.axis;
  const rows = executors.map((executor) => {
    const packed = packRows(tasks.filter((task) => task.executor === executor.id));
    const used = Math.max(1, ...packed.map(({ row }) => row + 1));
    const height = Math.max(1.5, used) * lanes.row;
    const top = y + lanes.label;
    y = top + height + lanes.gap;
    return [
      svg('text', { x: 4, y: top - 5 }, shortId(executor.id),
        svg('tspan', { class: 'muted', dx: 8 }, plural(executor.tasks, 'task'))),
      svg('rect', {
        class: 'span', y: top, height, ...extent(executor.first_us, executor.last_us - executor.first_us),
      }),
      packed.map(({ task, row }) => svg('rect', {
        class: `fill ${toneOf(task, isSlow)}`, y: top + (row * height) / used, height: height / used, rx: 2,
        ...extent(task.started_us, task.duration_us),
      }, svg('title', {}, `Partition ${task.partition}: ${task.status}, ${duration(task.duration_us)}`))),
    ];
  });
  const axis = ticks(span).map((tick) => [
    svg('line', { x1: percent(tick), x2: percent(tick), y1: lanes.axis - 6, y2: y }),
    svg('text', { x: percent(tick), y: 10, class: 'muted', 'text-anchor': 'middle' },
      tick > 0 ? duration(tick) : '0'),
  ]);
  return [
    stage.ended_attempts > stage.sample.length &&
      muted(`An even sample of ${count(stage.sample.length)} of ${count(stage.ended_attempts)} ` +
        'tasks, with the slowest. The inner quantiles come from the sample too.'),
    all.length > lanes.max && muted(`The ${lanes.max} of ${count(all.length)} executors that finished last.`),
    card(html('div', { class: 'lanes' },
      svg('svg', { class: 'timeline', width: '100%', height: y, role: 'img', 'aria-label': 'Tasks over time' },
        axis, rows),
      html('p', { class: 'legend badges' }, badge('running'), badge('succeeded', 'task'), badge('slow', 'warning'),
        badge('failed'), badge('killed')))),
  ];
}

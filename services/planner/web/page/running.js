// The tasks that are running now, beside the stage's median, and where each is in the program.

import { bytes, count, duration, fileAndLine, html, link, muted, segment, shortId, table } from './parts.js';

/** By the API's names, in the order in which they are listed. */
export const activities = {
  computing: 'Your code',
  reading: 'Reading',
  fetching: 'Waiting for fetches',
  spilling: 'Spilling',
  writing: 'Writing',
  at_barrier: 'Waiting at a barrier',
  starting: 'Starting a worker',
};

const maxRows = 32;
const freshMicros = 3e6;

const frameLine = (frame) => html('li', { title: frame.place },
  frame.function, ' ', html('span', { class: 'muted' }, fileAndLine(frame.place), frame.compiled && ', as native code'));

function whereabouts(job, { stage, task }) {
  const stack = job.stacks.find((one) => one.stage === stage.id &&
    ['executor', 'partition', 'attempt', 'piece'].every((field) => one[field] === task[field]));
  return [
    activities[task.activity],
    stack?.frames.length > 0 && html('ol', { class: 'stack' }, stack.frames.map(frameLine)),
    stack?.taken_us && job.now_us - stack.taken_us > freshMicros &&
      html('small', {}, `As of ${duration(job.now_us - stack.taken_us)} ago.`),
    stack?.problem && html('small', {}, `Its stack: ${stack.problem}.`),
  ];
}

/** Nothing if none of the stages has a running task. */
export function runningTasks(job, stages, withLinks) {
  const rows = stages.flatMap((stage) => stage.running.map((task) => ({ stage, task })))
    .sort((a, b) => b.task.duration_us - a.task.duration_us).slice(0, maxRows);
  const all = stages.reduce((sum, stage) => sum + stage.running_tasks, 0);
  const besideMedian = (format, ...measures) => ({ stage, task }) => {
    const sum = (valueOf) => format(measures.reduce((total, measure) => total + valueOf(measure), 0));
    return [sum((measure) => task[measure]), stage.metrics.duration_us.total > 0 &&
      html('small', {}, `median ${sum((measure) => stage.metrics[measure].median)}`)];
  };
  return rows.length > 0 && segment('Running now',
    all > rows.length && muted(`The ${rows.length} of ${count(all)} that have run longest.`),
    table(rows, [
      withLinks && ['Stage', ({ stage }) => link(`/jobs/${job.id}/stages/${stage.id}`, `Stage ${stage.id}`)],
      ['Partition', ({ task }) => [count(task.partition), task.piece !== null && html('small', {}, `piece ${task.piece}`),
        task.attempt > 0 && html('small', {}, `attempt ${task.attempt}`)]],
      ['Executor', ({ task }) => html('code', {}, shortId(task.executor))],
      ['So far', besideMedian(duration, 'duration_us'), 'number'],
      ['Input', besideMedian(bytes, 'input_bytes', 'shuffle_read_bytes'), 'number'],
      ['Now in', (row) => whereabouts(job, row), 'wide'],
    ].filter(Boolean)));
}

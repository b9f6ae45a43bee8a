// The view of one stage: where its time went.

import { jobTitle } from './lists.js';
import {
  badge, bar, bytes, clock, count, duration, elapsed, facts, failure, html, link, muted, note,
  percent, progress, segment, shortId, site, states, table,
} from './parts.js';
import { activities, runningTasks } from './running.js';
import { timeline } from './timeline.js';

const measures = [
  { key: 'duration_us', name: 'Time', format: duration, floor: 5e5 },
  { key: 'input_bytes', name: 'Input', format: bytes, floor: 2 ** 20 },
  { key: 'shuffle_read_bytes', name: 'Shuffle read', format: bytes, floor: 2 ** 20 },
  { key: 'shuffle_written_bytes', name: 'Shuffle written', format: bytes, floor: 2 ** 20 },
  { key: 'spilled_bytes', name: 'Spilled', format: bytes, floor: 2 ** 20 },
];
const [time] = measures;

/** Whether a value is far above the stage's median, and large enough to matter. */
const standsOut = (stage, measure, value) =>
  value > measure.floor && value > 3 * stage.metrics[measure.key].median;

const measuresOf = (stage) => measures.filter(({ key }) => stage.metrics[key].total > 0);

function quantileTable(stage) {
  const column = (heading, statistic) => [heading, (measure) => {
    const value = stage.metrics[measure.key][statistic];
    const text = measure.format(value);
    const odd = statistic !== 'total' && standsOut(stage, measure, value);
    return odd ? html('strong', { class: 'warning' }, text) : text;
  }, 'number'];
  return table(measuresOf(stage), [
    ['Per task', (measure) => measure.name], column('Least', 'min'), column('25%', 'p25'),
    column('Median', 'median'), column('75%', 'p75'), column('95%', 'p95'), column('Most', 'max'),
    column('All tasks', 'total'),
  ], 'No task has succeeded.');
}

const taskTable = (tasks) => table(tasks, [
  ['Partition', (task) => count(task.partition)],
  ['Executor', (task) => html('code', {}, shortId(task.executor))],
  ['Attempt', (task) => task.attempt, 'number'],
  ...measures.filter(({ key }) => tasks.some((task) => task[key] > 0))
    .map(({ key, name, format }) => [name, (task) => format(task[key]), 'number']),
]);

const attemptTable = (stage) => table(stage.attempts, [
  ['Submitted', (attempt) => clock(attempt.submitted_us)],
  ['Tasks', (attempt) => count(attempt.tasks), 'number'],
  ['Why', (attempt) => attempt.reason || 'the job needed it', 'wide'],
]);

const stepTable = (stage) => table(stage.steps, [
  ['Operation', (step) => [step.name, ' ', step.cached && badge('cached', 'active')]],
  ['Dataset', (step) => step.dataset, 'name'],
  ['Called at', (step) => step.call_site, 'wide'],
]);

const functionTable = (stage) => table(stage.functions, [
  ['Operation', (step) => step.operation],
  ['Function', (step) => [step.name, step.place && [' at ', site(step.place)]], 'name'],
  ['How it ran', (step) => step.summary, 'wide'],
]);

/** The stage's time, divided as its tasks' time is, apart from when none of them ran. */
function timeTable(stage) {
  const busy = Object.values(stage.spent_us).reduce((sum, micros) => sum + micros, 0);
  const took = (stage.ended_us ?? stage.now_us) - stage.started_us;
  const waiting = busy > 0 ? Math.min(1, stage.slot_wait_us / Math.max(1, took)) : 1;
  const rows = Object.entries(activities).map(([key, name]) => ({
    name, micros: stage.spent_us[key], share: ((1 - waiting) * stage.spent_us[key]) / Math.max(1, busy),
  }));
  rows.push({ name: 'Waiting for a slot', micros: stage.slot_wait_us, share: waiting });
  return table(rows.filter((row) => row.micros > 0), [
    ['In', (row) => row.name],
    ['Time', (row) => duration(row.micros), 'number'],
    ['Share of the stage', (row) => [bar(row.share, 1, 'active', 200), percent(row.share)], 'wide'],
  ]);
}

const keyTable = (job, stage) => table(stage.hot_keys, [
  ['Key', (hot) => (hot.key ? html('code', {}, hot.key) : 'one that cannot be shown'), 'name'],
  ['From', (hot) => link(`/jobs/${job.id}/stages/${hot.stage}`, `Stage ${hot.stage}`)],
  ['Share of its records', (hot) => [bar(hot.share, 1, 'warning', 200), percent(hot.share)], 'wide'],
]);

const splitTable = (stage) => table(stage.splits, [
  ['Partition', (split) => count(split.partition)],
  ['Size', (split) => bytes(split.bytes), 'number'],
  ['Pieces', (split) => `${split.pieces}${stage.split_given_up && ', given up'}`, 'wide'],
]);

const taskError = (task) => failure('failed',
  html('small', {}, `Partition ${task.partition}, attempt ${task.attempt}, on executor ${shortId(task.executor)}`),
  task.error || task.status, task.printed);

/** Each part that may come and go while the stage runs has a box, so that the others stay put. */
export const stageView = (job, stage) => [
  html('p', { class: 'trail' }, link(`/jobs/${job.id}`, `← ${jobTitle(job) || `Job ${job.number}`}`)),
  html('h1', {}, `Stage ${stage.id}: ${stage.name}`, states(stage)),
  facts({
    'Called at': site(stage.call_site),
    Started: stage.started_us && clock(stage.started_us),
    Took: elapsed(stage.started_us, stage.ended_us, stage.now_us),
    Tasks: stage.state === 'skipped' ? 'none: an earlier job left its output' : progress(stage),
  }),
  [
    stage.state === 'running' && job.notice && note('warning', job.notice),
    stage.findings.map((finding) => note('warning', finding.text)),
    stage.errors.length > 0 && segment('Errors', stage.errors.map(taskError)),
    runningTasks(job, [stage], false),
    stage.executors.length + stage.running.length > 0 &&
      segment('Tasks by executor', timeline(stage, (task) => standsOut(stage, time, task.duration_us))),
    stage.killed.length > 0 && segment('Killed or lost tasks', taskTable(stage.killed)),
    [stage.slot_wait_us, ...Object.values(stage.spent_us)].some(Boolean) && segment('Where the time goes',
      muted('Summed over its tasks. It waits for a slot while none of them runs.'), timeTable(stage)),
    stage.hot_keys.length > 0 && segment('Hot keys', muted('Estimated from a sample.'), keyTable(job, stage)),
    stage.splits.length > 0 && segment('Split partitions', splitTable(stage)),
    stage.slowest.length > 0 &&
      [segment('Quantiles', quantileTable(stage)), segment('Slowest tasks', taskTable(stage.slowest))],
    stage.resubmissions > 0 && segment('Submissions', attemptTable(stage)),
    stage.functions.length > 0 && segment('Python functions',
      muted('Those that took next to no time are left out.'), functionTable(stage)),
  ].map((part) => html('div', {}, part)),
  segment('Operations',
    stage.steps_omitted > 0 && muted(`${count(stage.steps_omitted)} in the middle are left out.`),
    stepTable(stage)),
];

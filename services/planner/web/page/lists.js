// The views of jobs, applications and executors.

import {
  badge, bar, bytes, card, clock, count, elapsed, facts, html, link, muted, progress, segment,
  shortId, shorten, site, states, table,
} from './parts.js';

export const jobTitle = (job) => job.description || job.name;

export const appLink = (job) => link(`/apps/${job.app}`, job.app_name || shortId(job.app));

/** The line of an error that names its cause: the last of a Python traceback, or else the first. */
function cause(error) {
  const lines = error.trimEnd().split('\n');
  if (lines[0].endsWith('(most recent call last):')) return lines.at(-1);
  return lines[0].replace(/^job \d+ failed: (stage .*? on partition \d+: )?/, '');
}

function jobSummary(job) {
  const problem = job.state === 'failed' ? cause(job.error) : job.notice;
  return [
    link(`/jobs/${job.id}`, shorten(jobTitle(job), 120) || `job ${job.number}`),
    html('small', {}, job.description && `${job.name} at `, site(job.call_site)),
    problem &&
      html('small', { class: job.state === 'failed' ? 'failed' : 'warning' }, shorten(problem, 240)),
  ];
}

const jobTable = (jobs, now) => table(jobs, [
  ['Job', (job) => html('code', {}, `${shortId(job.app)}-${job.number}`)],
  ['Action', jobSummary, 'wide'],
  ['Application', appLink],
  ['User', (job) => job.user],
  ['State', states],
  ['Tasks', progress],
  ['Submitted', (job) => clock(job.submitted_us), 'number'],
  ['Took', (job) => elapsed(job.submitted_us, job.ended_us, now), 'number'],
], 'No job has run lately.');

export const jobsView = ({ jobs, now_us: now }) => [html('h1', {}, 'Jobs'), jobTable(jobs, now)];

export const appsView = ({ apps, now_us: now }) => [
  html('h1', {}, 'Applications'),
  table(apps, [
    ['Id', (app) => html('code', {}, shortId(app.id))],
    ['Name', (app) => link(`/apps/${app.id}`, app.name || shortId(app.id)), 'wide'],
    ['User', (app) => app.user],
    ['State', (app) => badge(app.state)],
    ['Jobs', (app) => count(app.jobs), 'number'],
    ['Started', (app) => clock(app.started_us), 'number'],
    ['Ran for', (app) => elapsed(app.started_us, app.ended_us, now), 'number'],
  ], 'No application has run lately.'),
];

const outputRow = (output) => [
  html('code', { class: 'muted' }, `stage ${output.stage} task ${output.partition}`),
  html('pre', {},
    output.dropped_lines > 0 &&
      html('span', { class: 'muted' }, `(${count(output.dropped_lines)} lines left out)\n`),
    output.text),
];

export const appView = (app, { jobs, now_us: now }) => [
  html('h1', {}, app.name || shortId(app.id), badge(app.state)),
  facts({
    Id: html('code', {}, app.id),
    User: app.user,
    Started: clock(app.started_us),
    'Ran for': elapsed(app.started_us, app.ended_us, now),
    Jobs: count(app.jobs),
  }),
  segment('Recent jobs', jobTable(jobs.filter((job) => job.app === app.id), now)),
  segment('What its tasks printed',
    app.output_omitted && muted('Earlier output is no longer kept.'),
    card(app.output.length > 0
      ? html('div', { class: 'output' }, app.output.map(outputRow))
      : html('span', { class: 'muted' }, 'Nothing.'))),
];

const usage = (used, budget) => [
  bar(used, budget, used > 0.9 * budget ? 'warning' : 'active'),
  `${bytes(used)} of ${bytes(budget)}`,
];

const offers = ({ resources }) => html('small', {},
  Object.entries(resources).map(([name, addresses]) => `${addresses.length} ${name}`).join(', '));

export const executorsView = ({ executors, cached }) => [
  html('h1', {}, 'Executors'),
  table(executors, [
    ['Executor', (executor) => html('code', {}, shortId(executor.id))],
    ['Host', (executor) => [executor.host, html('small', {}, `pid ${executor.pid}`)]],
    ['State', (executor) => badge(executor.state)],
    ['Slots', (executor) => [count(executor.slots), offers(executor)], 'number'],
    ['Memory', (executor) => usage(executor.memory_bytes, executor.memory_budget)],
    ['Disk', (executor) => usage(executor.disk_bytes, executor.disk_budget)],
    ['Cached', (executor) => bytes(executor.cached_bytes), 'number'],
    ['Blocks', (executor) => count(executor.blocks), 'number'],
  ], 'The cluster has no executor, so jobs wait.'),
  segment('Cached datasets', table(cached, [
    ['Dataset', (data) => [data.name, html('small', {}, site(data.call_site))], 'wide'],
    ['Application', appLink],
    ['Partitions', (data) => progress({ done: data.stored, tasks: data.partitions, state: 'active' })],
    ['Size', (data) => bytes(data.bytes), 'number'],
  ], 'Nothing is cached.')),
];

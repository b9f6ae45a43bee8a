// The views of jobs, applications and executors.

import { filteredTable } from './filters.js';
import {
  badge, bar, bytes, card, clock, count, elapsed, facts, html, link, muted, progress, segment,
  shortId, shorten, site, states, table,
} from './parts.js';

export const jobTitle = (job) => job.description || job.name;

export const appLink = (job) => link(`/apps/${job.app}`, shorten(job.app_name, 80) || shortId(job.app));

export const jobId = (job) => `${shortId(job.app)}-${job.number}`;

function jobSummary(job) {
  const problem = job.state === 'failed' ? job.cause : job.notice;
  return [
    link(`/jobs/${job.id}`, shorten(jobTitle(job), 200) || `job ${job.number}`),
    html('small', {}, job.description && `${job.name} at `, site(job.call_site)),
    problem && html('small', { class: job.state === 'failed' ? 'failed' : 'warning' }, problem),
  ];
}

const byState = ['State', (work) => work.state];
const byUser = ['User', (work) => work.user];

const jobTable = (jobs, now, filters) => filteredTable(jobs, {
  columns: [
    ['Job', (job) => html('code', {}, jobId(job)), '', jobId],
    ['Action', jobSummary, 'wide', jobTitle],
    ['Application', appLink, 'name', (job) => job.app_name],
    ['User', (job) => job.user, 'user', (job) => job.user],
    ['State', states, 'badges', (job) => job.state],
    ['Tasks', progress, '', (job) => job.tasks],
    ['Submitted', (job) => clock(job.submitted_us), 'number date', (job) => job.submitted_us],
    ['Took', (job) => elapsed(job.submitted_us, job.ended_us, now), 'number',
      (job) => (job.ended_us ?? now) - job.submitted_us],
  ],
  filters,
  texts: (job) =>
    [job.id, jobId(job), job.name, job.call_site, job.description, job.group, job.app_name, job.user, job.cause],
  ifEmpty: 'No job has run lately.',
});

export const jobsView = ({ jobs, now_us: now }) => [
  html('h1', {}, 'Jobs'),
  jobTable(jobs, now, { state: byState, app: ['Application', (job) => job.app_name], user: byUser }),
];

export const appsView = ({ apps, now_us: now }) => [
  html('h1', {}, 'Applications'),
  filteredTable(apps, {
    columns: [
      ['Id', (app) => html('code', {}, shortId(app.id))],
      ['Name', (app) => link(`/apps/${app.id}`, app.name || shortId(app.id)), 'wide', (app) => app.name],
      ['User', (app) => app.user, 'user', (app) => app.user],
      ['State', (app) => badge(app.state), '', (app) => app.state],
      ['Jobs', (app) => count(app.jobs), 'number', (app) => app.jobs],
      ['Started', (app) => clock(app.started_us), 'number date', (app) => app.started_us],
      ['Ran for', (app) => elapsed(app.started_us, app.ended_us, now), 'number',
        (app) => (app.ended_us ?? now) - app.started_us],
    ],
    filters: { state: byState, user: byUser },
    texts: (app) => [app.id, app.name, app.user],
    ifEmpty: 'No application has run lately.',
  }),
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
  segment('Recent jobs', jobTable(jobs.filter((job) => job.app === app.id), now, { state: byState })),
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
    ['Host', (executor) => [executor.host, html('small', {}, `pid ${executor.pid}`)], 'name'],
    ['State', (executor) => badge(executor.state)],
    ['Slots', (executor) => [count(executor.slots), offers(executor)], 'number'],
    ['Memory', (executor) => usage(executor.memory_bytes, executor.memory_budget)],
    ['Disk', (executor) => usage(executor.disk_bytes, executor.disk_budget)],
    ['Cached', (executor) => bytes(executor.cached_bytes), 'number'],
    ['Blocks', (executor) => count(executor.blocks), 'number'],
  ], 'The cluster has no executor, so jobs wait.'),
  segment('Cached datasets', table(cached, [
    ['Dataset', (data) => [data.dataset || data.name,
      html('small', {}, data.dataset && `${data.name} at `, site(data.call_site))], 'wide'],
    ['Application', appLink, 'name'],
    ['Partitions', (data) => progress({ done: data.stored, tasks: data.partitions, state: 'active' })],
    ['Size', (data) => bytes(data.bytes), 'number'],
  ], 'Nothing is cached.')),
];

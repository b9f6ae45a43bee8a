// The view of one job: why it waits or has failed, what it is running, and its stages.

import { graph } from './graph.js';
import { appLink, jobId, jobTitle } from './lists.js';
import {
  bytes, clock, duration, elapsed, facts, failure, html, link, note, progress, segment, site, states,
  table,
} from './parts.js';
import { runningTasks } from './running.js';

const stageLink = (job, stage) => link(`/jobs/${job.id}/stages/${stage.id}`, `Stage ${stage.id}`);

/** Such a finding goes to the top of the view, and any other into its stage's row. */
const isUrgent = (stage, finding) => stage.state === 'running' || finding.kind === 'loss';

const stageSummary = (stage) => [
  stage.name, ' ', html('span', { class: 'muted' }, site(stage.call_site)),
  stage.findings.filter((finding) => !isUrgent(stage, finding))
    .map((finding) => html('small', { class: 'warning' }, finding.text)),
];

function stageTable(job) {
  const total = (name) => ({ metrics }) => metrics[name].total > 0 && bytes(metrics[name].total);
  const slowest = ({ metrics, running }) => {
    const micros = Math.max(metrics.duration_us.max, running[0]?.duration_us ?? 0);
    return micros > 0 && duration(micros);
  };
  return table(job.stages, [
    ['Stage', (stage) => stageLink(job, stage)],
    ['Ends in', stageSummary, 'wide'],
    ['State', states, 'badges'],
    ['Tasks', (stage) => (stage.state === 'skipped' ? 'output reused' : progress(stage))],
    ['Took', (stage) => elapsed(stage.started_us, stage.ended_us, job.now_us), 'number'],
    ['Slowest task', slowest, 'number'],
    ['Input', total('input_bytes'), 'number'],
    ['Shuffled', total('shuffle_written_bytes'), 'number'],
  ], 'No stage has been planned yet.');
}

const withoutOutcome = {
  interrupted: (time) => `Interrupted at ${time}, when the planner stopped. ` +
    'The job goes on only if its driver comes back.',
  unknown: (time) => `The job ended at about ${time}, while no planner led, so its outcome is not known.`,
};

export const jobView = (job) => [
  html('h1', {}, jobTitle(job) || `Job ${job.number}`, states(job)),
  facts({
    Job: html('code', {}, jobId(job)),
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
    job.state in withoutOutcome && note('warning', withoutOutcome[job.state](clock(job.ended_us))),
    job.error && failure(job.state, '', job.error, job.printed),
    job.stages.map((stage) => stage.findings.filter((finding) => isUrgent(stage, finding))
      .map((finding) => note('warning', stageLink(job, stage), ': ', finding.text)))),
  html('div', {}, runningTasks(job, job.stages, true)),
  job.stages.length > 0 && segment('Stage graph', graph(job)),
  segment('Stages', stageTable(job)),
];

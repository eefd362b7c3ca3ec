/** The API's answers, for people. */
import { formatMemory } from '../../../core/units.ts';
import type {
  ActionView,
  ArrayDetailView,
  ArrayView,
  HostDetailView,
  HostView,
  JobDetailView,
  JobView,
  NoticeView,
  PlanDetailView,
  PlanView,
  RuleView,
  ServiceEvent,
  StatusView,
  VmView,
} from '../../../service/views/schemas.ts';
import { counted, table } from '../../terminal.ts';

const stateOf = ({ state, outcome, held }: JobView): string =>
  state === 'terminated' ? outcome! : held ? `${state} (held)` : state;
const tableOr = (nothing: string, heading: string[], rows: string[][]): string[] =>
  rows.length > 0 ? table(heading, rows) : [nothing];
const counts = (tally: Record<string, number>): string =>
  Object.entries(tally)
    .filter(([, count]) => count > 0)
    .map(([name, count]) => `${count} ${name}`)
    .join(', ') || 'none';
const route = ({ from, to }: ActionView): string => [from, to].filter((place) => place !== undefined).join(' -> ');

export const jobLine = (job: JobView): string =>
  `Job ${job.name} is ${job.outcome && !job.endedAt ? 'ending' : job.outcome === 'failed' ? 'over' : stateOf(job)}${job.reason === undefined ? '' : `: ${job.reason}`}.`;

export function jobsLines(jobs: readonly JobView[]): string[] {
  const rows = jobs.map((job) => [
    job.name,
    stateOf(job),
    job.owner,
    String(job.priority),
    String(job.vmCount),
    `${job.ranSeconds}s`,
    job.reason ?? '',
  ]);
  return tableOr('There are no jobs.', ['JOB', 'STATE', 'OWNER', 'PRIORITY', 'VMS', 'RAN', 'REASON'], rows);
}

export function vmsLines(vms: readonly VmView[], nothing = 'It has no VMs.'): string[] {
  const note = (vm: VmView): string =>
    vm.frozen ?? (vm.migratingTo ? `migrating to ${vm.migratingTo}` : vm.paused ? 'paused' : '');
  const rows = vms.map((vm) => [
    vm.name,
    vm.state,
    vm.host ?? vm.store ?? '',
    `${vm.cpu}/${vm.vcpus}`,
    formatMemory(vm.memoryMiB),
    [vm.ha && `protected (priority ${vm.ha.priority})`, vm.ha?.waitsBecause ?? note(vm)].filter(Boolean).join('; '),
  ]);
  return tableOr(nothing, ['VM', 'STATE', 'PLACE', 'CPU', 'MEMORY', 'NOTE'], rows);
}

export function jobLines(job: JobDetailView): string[] {
  const limit = job.wallTimeSeconds === undefined ? '' : ` of at most ${job.wallTimeSeconds}s`;
  return [
    jobLine(job),
    `Submitted by ${job.owner} at ${job.submittedAt}, with priority ${job.priority}. It has run for ${job.ranSeconds}s${limit}.`,
    ...(job.restarts > 0 ? [`It has restarted ${counted(job.restarts, 'time')}.`] : []),
    ...(job.checkpointed ? ['It has a checkpoint.'] : []),
    ...groupsLines(job),
    ...vmsLines(job.vms),
  ];
}

export function groupsLines({ groups }: JobDetailView): string[] {
  const rows = groups?.map(({ name, count, ready }) => [
    name,
    String(count),
    ready === undefined ? '' : ready ? 'yes' : 'no',
  ]);
  return rows ? table(['GROUP', 'VMS', 'READY'], rows) : [];
}

export const arrayLine = ({ name, owner, counts: tally }: ArrayView): string =>
  `Array ${name} of ${owner}: ${counts(tally)}.`;

export function arrayLines(array: ArrayDetailView): string[] {
  const rows = array.tasks.map(({ task, job, state, parameters = {}, reason = '' }) => {
    const written = Object.entries(parameters).map((parameter) => parameter.join('='));
    return [String(task), job, state, written.join(' '), reason];
  });
  return [...table(['TASK', 'JOB', 'STATE', 'PARAMETERS', 'REASON'], rows), arrayLine(array)];
}

export function hostsLines(hosts: readonly HostView[]): string[] {
  const rows = hosts.map((host) => [
    host.name,
    host.state,
    host.maintenance ?? '',
    `${host.cpuUsed.toFixed(1)}/${host.cpu}`,
    `${formatMemory(host.memoryUsedMiB)}/${formatMemory(host.memoryMiB)}`,
    String(host.vms.length),
    host.unreachableBecause ?? host.rollStep ?? (host.notLentBecause ? `not lent: ${host.notLentBecause}` : ''),
  ]);
  return tableOr('No host has been observed.', ['HOST', 'STATE', 'MAINTENANCE', 'CPU', 'MEMORY', 'VMS', 'NOTE'], rows);
}

export const hostLines = (host: HostDetailView): string[] => [
  ...hostsLines([host]),
  '',
  ...vmsLines(host.vms),
  ...(host.maintenance ? ['', ...host.reboot.lines] : []),
];

export function planLine({ id, state, summary, cost, makespan, message, actionsEnded, actionCount }: PlanView): string {
  const progress = state === 'executing' ? ` (${actionsEnded} of ${counted(actionCount, 'action')} ended)` : '';
  return `Plan ${id} is ${state}${progress}: ${summary}; cost ${cost}, about ${makespan}s${message === undefined ? '' : `; ${message}`}.`;
}

export function plansLines(plans: readonly PlanView[]): string[] {
  const rows = plans.map((plan) => [
    String(plan.id),
    plan.state,
    plan.origin,
    plan.proposedAt,
    plan.decidedBy ?? '',
    plan.summary,
    plan.message ?? '',
  ]);
  return tableOr('There are no plans.', ['PLAN', 'STATE', 'FOR', 'PROPOSED', 'BY', 'ACTIONS', 'NOTE'], rows);
}

export function planLines(plan: PlanDetailView, advise = true): string[] {
  const rows = plan.actions.map((action) => [
    `${action.start}-${action.end}s`,
    action.kind,
    action.vm ?? action.host!,
    route(action),
    action.status === 'planned' ? '' : action.status,
    action.message === undefined ? action.reason : `${action.reason}; ${action.message}`,
  ]);
  return [
    planLine(plan),
    ...table(['TIME', 'ACTION', 'OF', 'WHERE', 'STATUS', 'REASON'], rows),
    ...plan.unmet.map(({ message }) => `Left unmet: ${message}`),
    ...(plan.cpuExceededInPassing ? ['CPU is exceeded in passing.'] : []),
    ...(advise && plan.state === 'pending' ? [`Run "vmshift approve ${plan.id}" or "vmshift reject ${plan.id}".`] : []),
  ];
}

export function rulesLines(rules: readonly RuleView[]): string[] {
  return tableOr(
    'There are no rules.',
    ['NAME', 'SOURCE', 'RULE', 'NOTE'],
    rules.map(({ name = '', source, rule, unknown = [], bent, fault }) => [
      name,
      source,
      JSON.stringify(rule),
      [
        ...unknown.map((what) => `there is no ${what}`),
        bent && `bent: ${bent.message}`,
        fault && `not in force: ${fault}`,
      ]
        .filter(Boolean)
        .join(', '),
    ]),
  );
}

export function statusLines(status: StatusView): string[] {
  const { plans, shortfall } = status;
  const { maintenance, ...hosts } = status.hosts;
  const alarms = status.alarms.map(({ message }) => `Alarm: ${message}`);
  if (status.role === 'standby')
    return [`Standing by. ${status.leader ? `The leader is ${status.leader}.` : 'There is no leader.'}`, ...alarms];
  const activity = status.activity === 'awaitingApproval' ? 'awaiting approval' : status.activity;
  return [
    `Leading at ${status.leader}, in ${status.mode} mode with policy ${status.policy}: ${activity}.`,
    `Hosts: ${counts(hosts)}${maintenance > 0 ? `; ${maintenance} of them in maintenance` : ''}`,
    `VMs: ${counts(status.vms)}`,
    `Jobs: ${counts(status.jobs)}`,
    ...plans.map((plan) => `${planLine(plan)} See "vmshift plans ${plan.id}".`),
    ...status.unmet.map(({ message }) => `Unmet: ${message}`),
    ...(shortfall
      ? [`Why: ${shortfall.summary}`, ...shortfall.remedies.map((remedy) => `It would help to: ${remedy}`)]
      : []),
    ...alarms,
  ];
}

export const noticeLine = ({ at, kind, message }: NoticeView): string =>
  `${at} ${kind === 'alarm' ? 'Alarm: ' : ''}${message}`;

export function eventLine({ type, data }: ServiceEvent): string | undefined {
  if (type === 'job') return jobLine(data);
  if (type === 'notice') return noticeLine(data);
  if (type === 'plan') return planLine(data);
  if (type !== 'action') return undefined;
  const progress = data.progress === undefined ? '' : ` ${Math.round(data.progress * 100)}%`;
  return `  ${data.kind} ${data.vm ?? data.host} ${route(data)}: ${data.status}${progress}${data.message === undefined ? '' : `: ${data.message}`}`;
}

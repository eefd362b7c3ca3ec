import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { MIB } from '../../formats/source.ts';
import type { Service } from '../service.ts';
import { hostListOf } from '../views/cluster.ts';
import type { HostView } from '../views/schemas.ts';

export interface Metrics {
  readonly contentType: string;
  readonly requests: Histogram<'method' | 'route' | 'status'>;
  render(): Promise<string>;
}

/** The only names in labels are the hosts', so no submitter can add to the number of series. */
export function metricsOf(service: Service): Metrics {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const about = <Label extends string>(name: string, help: string, ...labelNames: Label[]) => ({
    name: `vmshift_${name}`,
    help,
    labelNames,
    registers: [registry],
  });

  const rounds = new Counter(about('rounds_total', 'Rounds of the loop', 'outcome'));
  const roundSeconds = new Histogram({
    ...about('round_seconds', 'How long rounds took'),
    buckets: [0.1, 0.25, 0.5, 1, 2, 5, 10],
  });
  const faults = new Counter(about('policy_faults_total', 'Rounds in which the policy failed'));
  const plans = new Counter(about('plans_total', 'Plans that reached each state', 'state'));
  const actions = new Counter(about('actions_total', 'Actions that have ended', 'kind', 'status'));
  const actionSeconds = new Histogram({
    ...about('action_seconds', 'How long actions took', 'kind'),
    buckets: [1, 3, 10, 30, 100, 300, 1000],
  });
  const requests = new Histogram({
    ...about('http_request_seconds', 'How long requests took', 'method', 'route', 'status'),
    buckets: [0.005, 0.025, 0.1, 0.5, 2.5],
  });
  const planning = new Counter(about('planning_seconds_total', 'Time for which the planner has run'));
  service.on('planned', (seconds) => planning.inc(seconds));
  service.on('event', ({ type, data }) => {
    if (type === 'plan') plans.inc({ state: data.state });
  });
  service.on('round', ({ outcome, policyFault, startedAtMs }) => {
    rounds.inc({ outcome });
    roundSeconds.observe((service.clock.nowMs() - startedAtMs) / 1000);
    if (policyFault) faults.inc();
  });
  service.on('operationEnded', ({ action: { kind, status }, startedAtMs, endedAtMs }) => {
    actions.inc({ kind, status });
    if (status === 'done') actionSeconds.observe({ kind }, (endedAtMs! - startedAtMs!) / 1000);
  });

  const leader = new Gauge(about('leader', '1 on the leader, 0 on a standby'));
  const pending = new Gauge(about('plan_pending', '1 while a plan awaits approval'));
  const unmet = new Gauge(about('unmet_rules', 'Overloads and broken rules that no plan mends'));
  const observed = new Gauge(about('observed_timestamp_seconds', 'When the cluster was last observed'));
  const alarms = new Gauge(about('alarms', 'Things that need an operator'));
  const counts = {
    jobs: new Gauge(about('jobs', 'Jobs in each state', 'state')),
    hosts: new Gauge(about('hosts', 'Hosts in each state', 'state')),
    vms: new Gauge(about('vms', 'VMs in each state', 'state')),
  };
  const perHost = (name: string, help: string, valueOf: (host: HostView) => number) => ({
    gauge: new Gauge(about(`host_${name}`, help, 'host')),
    valueOf,
  });
  const loads = [
    perHost('cpu_cores', 'Cores that guests may use', (host) => host.cpu),
    perHost('cpu_used_cores', 'Cores that its VMs demand', (host) => host.cpuUsed),
    perHost('memory_bytes', 'Memory that guests may use', (host) => host.memoryMiB * MIB),
    perHost('memory_used_bytes', 'Memory that its VMs count for', (host) => host.memoryUsedMiB * MIB),
    perHost('vms', 'VMs that run on it', (host) => host.vms.filter(({ state }) => state === 'running').length),
  ];
  const states = [
    perHost('up', '1 while it is online', (host) => Number(host.state === 'online')),
    perHost('maintenance', '1 while it is in maintenance', (host) => Number(host.maintenance !== undefined)),
  ];
  const setEach = (series: typeof loads, hosts: readonly HostView[]): void => {
    for (const { gauge, valueOf } of series) {
      gauge.reset();
      for (const host of hosts) gauge.set({ host: host.name }, valueOf(host));
    }
  };
  return {
    contentType: registry.contentType,
    requests,
    render() {
      const status = service.status();
      leader.set(Number(status.role === 'leader'));
      pending.set(Number(status.plan?.state === 'pending'));
      unmet.set(status.unmet.length);
      alarms.set(status.alarms.length);
      observed.set(status.observedAt ? Date.parse(status.observedAt) / 1000 : 0);
      for (const kind of ['jobs', 'hosts', 'vms'] as const) {
        for (const [state, count] of Object.entries(status[kind])) counts[kind].set({ state }, count);
      }
      const hosts = status.role === 'leader' ? hostListOf(service.engine, { offset: 0, limit: Infinity }).hosts : [];
      setEach(states, hosts);
      // The load of a host that does not answer is not known.
      setEach(
        loads,
        hosts.filter(({ state }) => state !== 'unreachable'),
      );
      return registry.metrics();
    },
  };
}

import type { HostReading, VmReading } from '../metrics/source.ts';
import type { Machine, Metric } from './xml.ts';

const CPU_USE = ['cpu_user', 'cpu_system', 'cpu_nice'];
const ENTROPY = ['container.vms', 'container.cpu_num', 'container.mem_total'];
const SFLOW = ['vnode_cpu_num', 'vnode_mem_total', 'vnode_domains'];
const SFLOW_VM = /^(.+)\.(?:vcpu_util|vcpu_num|vcpu_state|vmem_total)$/s;
const PLAIN = new Set([...CPU_USE, ...ENTROPY, ...SFLOW, 'cpu_num', 'mem_total']);
const DOM0 = 'Domain-0';
/** sFlow agents poll every 20 or 30 s, so a VM that has been silent this long has missed a turn. */
const SILENT_SECONDS = 65;

export function isWanted(metric: string): boolean {
  return PLAIN.has(metric) || SFLOW_VM.test(metric);
}

/** The machines that follow either convention for a hypervisor. */
export function hypervisorsOf(all: readonly Machine[]): HostReading[] {
  // Ganglia keys machines by address, so one that changed its address is listed twice.
  const machines = new Map<string, Machine>();
  for (const machine of all) {
    const twin = machines.get(machine.name);
    if (!twin || machine.ageSeconds < twin.ageSeconds) machines.set(machine.name, machine);
  }
  const youngest = new Map<string, number>();
  for (const machine of machines.values()) {
    for (const [vm, { ageSeconds }] of sflowVms(machine))
      if (stateOf(machine, vm) === 'running') youngest.set(vm, Math.min(ageSeconds, youngest.get(vm) ?? Infinity));
  }
  return [...machines.values()].flatMap((machine) => {
    const reading = ENTROPY.some((name) => machine.metrics.has(name))
      ? entropy(machine, machines)
      : sflow(machine, youngest);
    if (!reading) return [];
    if (machine.stale) return { ...reading, problem: `it last reported ${machine.ageSeconds} s ago` };
    const garbled = [reading, ...reading.vms].find(({ name }) => name.includes('\uFFFD'));
    return garbled ? { ...reading, problem: `the name ${garbled.name} is not UTF-8` } : reading;
  });
}

/** The hypervisor lists its VMs, sleeping ones in parentheses, and each VM reports on itself. */
function entropy(machine: Machine, machines: ReadonlyMap<string, Machine>): HostReading {
  const list = machine.metrics.get('container.vms');
  const vms = [...new Set(list?.value.match(/\S+/g))]
    .filter((word) => word !== DOM0)
    .map((word): VmReading => {
      const sleeper = /^\((.+)\)$/.exec(word)?.[1];
      const name = sleeper ?? word;
      const guest = machines.get(name);
      const vcpus = amount(guest, 'cpu_num');
      const percent = CPU_USE.reduce((sum, metric) => sum + (freshAmount(guest, metric) ?? NaN), 0);
      const cpu = !sleeper && vcpus && !Number.isNaN(percent) ? (percent / 100) * vcpus : undefined;
      return { name, state: sleeper ? 'sleeping' : 'running', vcpus, cpu, memoryMiB: mebibytes(guest, 'mem_total') };
    });
  return {
    name: machine.name,
    cores: amount(machine, 'container.cpu_num'),
    memoryMiB: mebibytes(machine, 'container.mem_total'),
    problem: list?.stale === false ? undefined : `its container.vms is ${list ? 'stale' : 'missing'}`,
    vms,
  };
}

const stateOf = (machine: Machine, vm: string): string =>
  machine.metrics.get(`${vm}.vcpu_state`)?.value.toLowerCase() ?? 'running';

/** Each VM that the machine has sFlow metrics of, with the newest of them. */
function sflowVms(machine: Machine): Map<string, Metric> {
  const newest = new Map<string, Metric>();
  for (const [name, metric] of machine.metrics) {
    const vm = SFLOW_VM.exec(name)?.[1];
    if (vm && !(metric.ageSeconds >= (newest.get(vm)?.ageSeconds ?? Infinity))) newest.set(vm, metric);
  }
  return newest;
}

/**
 * Ganglia takes a VM's metrics for fresh until four minutes after it has left. It has left sooner if the hypervisor
 * counts fewer domains, and it has been silent since that count: for long, or while it reported from another host.
 */
function withoutLeavers(machine: Machine, vms: [string, Metric][], youngest: ReadonlyMap<string, number>): string[] {
  const counted = freshAmount(machine, 'vnode_domains');
  const countAge = machine.metrics.get('vnode_domains')?.ageSeconds;
  const hasLeft = ([vm, { ageSeconds }]: [string, Metric]): boolean => {
    const isElsewhere = ageSeconds > (youngest.get(vm) ?? Infinity);
    if (counted === undefined) return isElsewhere && ageSeconds > SILENT_SECONDS;
    return ageSeconds > countAge! && (isElsewhere || ageSeconds > countAge! + SILENT_SECONDS);
  };
  const leavers = vms
    .filter(hasLeft)
    .sort(([, a], [, b]) => b.ageSeconds - a.ageSeconds)
    .slice(0, Math.max(0, vms.length - (counted ?? 0)));
  return vms.filter((vm) => !leavers.includes(vm)).map(([name]) => name);
}

/** The hypervisor reports for its VMs. `youngest` is the age of each running VM's newest metric on any machine. */
function sflow(machine: Machine, youngest: ReadonlyMap<string, number>): HostReading | undefined {
  const perVm = sflowVms(machine);
  const own = SFLOW.flatMap((name) => machine.metrics.get(name) ?? []);
  if (own.length + perVm.size === 0) return undefined;

  const agentStale = (own.length ? own : [...perVm.values()]).every((metric) => metric.stale);
  const listed = [...perVm].filter(
    ([vm, { stale }]) => (agentStale || !stale) && !['shutoff', 'crashed'].includes(stateOf(machine, vm)),
  );
  const active = withoutLeavers(machine, listed, youngest);
  const vms = active
    .filter((name) => name !== DOM0)
    .map((name): VmReading => {
      const percent = freshAmount(machine, `${name}.vcpu_util`);
      return {
        name,
        state: 'running',
        paused: stateOf(machine, name) === 'paused',
        vcpus: amount(machine, `${name}.vcpu_num`),
        memoryMiB: mebibytes(machine, `${name}.vmem_total`),
        cpu: percent === undefined ? undefined : percent / 100,
      };
    });

  const counted = amount(machine, 'vnode_domains');
  let incomplete: string | undefined;
  if (counted === undefined && active.length === 0) incomplete = 'it reports neither VMs nor vnode_domains';
  else if (counted !== undefined && counted > active.length)
    incomplete = `it runs ${counted} domains, and only ${active.length} have metrics`;
  const totalMiB = mebibytes(machine, 'vnode_mem_total') ?? mebibytes(machine, 'mem_total');
  return {
    name: machine.name,
    cores: amount(machine, 'vnode_cpu_num') ?? amount(machine, 'cpu_num'),
    memoryMiB: totalMiB && totalMiB - (mebibytes(machine, `${DOM0}.vmem_total`) ?? 0),
    problem: agentStale ? 'its sFlow metrics are stale' : undefined,
    incomplete,
    vms,
  };
}

/** Sizes are sent rarely and do not go out of date, so their age is not looked at. */
function amount(machine: Machine | undefined, metric: string): number | undefined {
  const value = Number(machine?.metrics.get(metric)?.value.trim() || NaN);
  return Number.isFinite(value) && value >= 0 ? value : undefined;
}

function freshAmount(machine: Machine | undefined, metric: string): number | undefined {
  return machine?.stale || machine?.metrics.get(metric)?.stale ? undefined : amount(machine, metric);
}

function mebibytes(machine: Machine | undefined, metric: string): number | undefined {
  const kibibytes = amount(machine, metric);
  return kibibytes && kibibytes / 1024;
}

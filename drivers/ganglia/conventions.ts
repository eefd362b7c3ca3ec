import type { HostReading, VmReading } from '../metrics/source.ts';
import type { Machine } from './xml.ts';

const CPU_USE = ['cpu_user', 'cpu_system', 'cpu_nice'];
const ENTROPY = ['container.vms', 'container.cpu_num', 'container.mem_total'];
const SFLOW = ['vnode_cpu_num', 'vnode_mem_total', 'vnode_domains'];
const SFLOW_VM = /^(.+)\.(?:vcpu_util|vcpu_num|vcpu_state|vmem_total)$/s;
const PLAIN = new Set([...CPU_USE, ...ENTROPY, ...SFLOW, 'cpu_num', 'mem_total']);
const DOM0 = 'Domain-0';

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
  return [...machines.values()].flatMap((machine) => {
    const reading = ENTROPY.some((name) => machine.metrics.has(name)) ? entropy(machine, machines) : sflow(machine);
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

/** The hypervisor reports for its VMs. Their metrics linger, stale, for minutes after they have left. */
function sflow(machine: Machine): HostReading | undefined {
  const perVm = [...machine.metrics].flatMap(([metric, { stale }]) => {
    const name = SFLOW_VM.exec(metric)?.[1];
    return name ? [{ name, stale }] : [];
  });
  const own = SFLOW.flatMap((name) => machine.metrics.get(name) ?? []);
  if (own.length + perVm.length === 0) return undefined;

  const agentStale = (own.length ? own : perVm).every((metric) => metric.stale);
  const stateOf = (name: string): string => machine.metrics.get(`${name}.vcpu_state`)?.value.toLowerCase() ?? 'running';
  const active = [...new Set(perVm.filter(({ stale }) => agentStale || !stale).map(({ name }) => name))].filter(
    (name) => !['shutoff', 'crashed'].includes(stateOf(name)),
  );
  const vms = active
    .filter((name) => name !== DOM0)
    .map((name): VmReading => {
      const percent = freshAmount(machine, `${name}.vcpu_util`);
      return {
        name,
        state: 'running',
        paused: stateOf(name) === 'paused',
        vcpus: amount(machine, `${name}.vcpu_num`),
        memoryMiB: mebibytes(machine, `${name}.vmem_total`),
        cpu: percent === undefined ? undefined : percent / 100,
      };
    });

  const counted = amount(machine, 'vnode_domains');
  let problem: string | undefined;
  if (agentStale) problem = 'its sFlow metrics are stale';
  else if (counted === undefined && active.length === 0) problem = 'it reports neither VMs nor vnode_domains';
  else if (counted !== undefined && counted > active.length) {
    problem = `it runs ${counted} domains, and only ${active.length} have metrics`;
  }
  const totalMiB = mebibytes(machine, 'vnode_mem_total') ?? mebibytes(machine, 'mem_total');
  return {
    name: machine.name,
    cores: amount(machine, 'vnode_cpu_num') ?? amount(machine, 'cpu_num'),
    memoryMiB: totalMiB && totalMiB - (mebibytes(machine, `${DOM0}.vmem_total`) ?? 0),
    problem,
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

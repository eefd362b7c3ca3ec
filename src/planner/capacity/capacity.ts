/** Answers questions about a cluster as it stands. No VM moves, and soft rules forbid nothing. */
import { restartsAfter } from '../../check/failover.ts';
import { Replay } from '../../check/replay.ts';
import type { Cluster, HostState, Labels, Resources, Vm } from '../../core/cluster.ts';
import { append, range, sumOf } from '../../core/collections.ts';
import { InputError } from '../../core/input-error.ts';
import type { Problem } from '../../core/problem.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';
import type { Goal } from '../../rules/goal.ts';
import { under } from '../../rules/input/fault.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import { validateGoal } from '../../rules/input/validate.ts';
import { asNumber, asWhole } from '../../rules/input/values.ts';
import { freshName, withCopiesOf, withoutHosts } from './host-changes.ts';
import { mostThatPass } from './reserve.ts';
import { vacanciesFor, type Vacancy } from './vacancies.ts';

/** Under N+1 each newcomer is really placed, many times over. */
const MOST_TO_PLACE = 200_000;

export interface VmSize {
  readonly vcpus: number;
  readonly memoryMiB: number;
  /** Cores in demand. Default: `vcpus`. */
  readonly cpu?: number;
  /** Rules that choose VMs by these labels bind the new ones too. */
  readonly labels?: Labels;
  readonly resources?: Resources;
}

export interface CapacityQuestion {
  /** Default: the commonest size among the VMs that run. */
  readonly size?: VmSize;
  /** For `whatIf`: hosts to add an empty copy of, and hosts to take away. */
  readonly addHosts?: readonly string[];
  readonly removeHosts?: readonly string[];
  /** The cluster is a live snapshot, so rules may name what is gone. */
  readonly live?: boolean;
}

export interface HostCapacity {
  readonly name: string;
  readonly state: HostState;
  /** How many VMs run there. */
  readonly vms: number;
  /** Whether they could all restart on the other online hosts, within the rules. If not, `reason` says why. */
  readonly survivable: boolean;
  readonly reason?: string;
  /** Its share of the cluster's `more`, and what keeps one more off it. */
  readonly more: number | null;
  readonly limitedBy?: string;
}

export interface Capacity {
  /** How many more VMs of the size fit. Null when there is no size to ask about. */
  readonly more: number | null;
  readonly hosts: readonly HostCapacity[];
}

export interface CapacityAnswer extends Capacity {
  readonly size: VmSize | null;
  /** With the hosts added and removed. `fault` says why the removed hosts' VMs have nowhere to go, if so. */
  readonly whatIf?: Capacity & { readonly possible: boolean; readonly fault?: string };
}

function commonestSize({ vms }: Cluster): VmSize | undefined {
  const bySize = new Map<string, Vm[]>();
  for (const vm of vms)
    if (vm.state === 'running' && vm.vcpus > 0 && vm.memoryMiB > 0) append(bySize, `${vm.vcpus} ${vm.memoryMiB}`, vm);
  const [[vm] = []] = [...bySize.values()].sort((a, b) => b.length - a.length || b[0].memoryMiB - a[0].memoryMiB);
  return vm && { vcpus: vm.vcpus, memoryMiB: vm.memoryMiB };
}

function checkSize({ vcpus, memoryMiB, cpu = vcpus }: VmSize): void {
  under(['vcpus'], () => asWhole(vcpus, 1, LIMITS.cores));
  under(['cpu'], () => asNumber(cpu, 0, LIMITS.cores));
  under(['memoryMiB'], () => asNumber(memoryMiB, 1, LIMITS.memoryMiB));
}

class Survey {
  private readonly rules: readonly Rule[];
  private readonly size: VmSize | undefined;

  constructor(rules: readonly Rule[], size: VmSize | undefined) {
    this.rules = rules;
    this.size = size;
  }

  /** The rules have been checked against the real cluster. One that is made up may lack what they name. */
  readonly compile = (cluster: Cluster, vms?: Goal['vms']): Problem =>
    compile(cluster, { rules: this.rules, vms }, 'cost', { live: true });

  of(cluster: Cluster, hasRoom = true): Capacity {
    const problem = this.compile(cluster);
    const restartOf = restartsAfter(new Replay(problem, []));
    const vacancies = this.size && this.vacancies(cluster, problem, this.size);
    const hosts = cluster.hosts.map(({ name, state }, host): HostCapacity => {
      const { vms, fault } = restartOf(host);
      const { count = null, limitedBy } = vacancies?.[host] ?? {};
      return {
        name,
        state,
        vms: vms.length,
        survivable: fault === undefined,
        ...(fault !== undefined && { reason: fault }),
        more: hasRoom ? count : count && 0,
        ...(hasRoom && limitedBy && { limitedBy }),
      };
    });
    return { more: vacancies ? sumOf(hosts, ({ more }) => more!) : null, hosts };
  }

  private vacancies(cluster: Cluster, { primitives }: Problem, size: VmSize): Vacancy[] {
    const stem = freshName('⟨new⟩', new Set(cluster.vms.map(({ name }) => name.replace(/\.\d+$/, ''))));
    const withNewcomers = (hosts: readonly (string | undefined)[]): Cluster => ({
      ...cluster,
      vms: cluster.vms.concat(
        hosts.map((host, at) => ({
          ...size,
          cpu: size.cpu ?? size.vcpus,
          name: `${stem}.${at}`,
          state: host === undefined ? 'waiting' : 'running',
          host,
        })),
      ),
    });
    const starting = this.compile(withNewcomers([undefined, undefined]), {
      [`${stem}.0`]: 'running',
      [`${stem}.1`]: 'running',
    });
    const vacancies = vacanciesFor(starting, [cluster.vms.length, cluster.vms.length + 1]);
    const failovers = primitives.filter((each) => each.kind === 'failover');
    if (failovers.length === 0) return vacancies;

    const counts = vacancies.map(({ count }) => count);
    if (sumOf(counts, Number) > MOST_TO_PLACE)
      throw new InputError(`over ${MOST_TO_PLACE} such VMs fit, too many to try under N+1; ask about a larger size`);
    const guarded = [...new Set(failovers.flatMap(({ hosts }) => hosts))].filter(
      (host) => cluster.hosts[host].state === 'online',
    );
    const kept = mostThatPass(counts, (added) => {
      const hosts = added.flatMap((count, host) => range(count).map(() => cluster.hosts[host].name));
      const restartOf = restartsAfter(new Replay(this.compile(withNewcomers(hosts)), []));
      const atRisk = guarded.findIndex((host) => restartOf(host).fault !== undefined);
      // The host that fails one trial is the likeliest to fail the next.
      if (atRisk > 0) guarded.unshift(...guarded.splice(atRisk, 1));
      return atRisk < 0;
    });
    return vacancies.map((vacancy, host) =>
      kept[host] < vacancy.count ? { count: kept[host], limitedBy: failovers[0].rule } : vacancy,
    );
  }
}

/**
 * Which hosts can be lost, how many more VMs of a size fit, and the same with hosts added or removed.
 * Of the goal, only the rules count. Bad input throws an InputError.
 */
export function capacity(cluster: Cluster, goal: Goal = {}, question: CapacityQuestion = {}): CapacityAnswer {
  const { size = commonestSize(cluster), addHosts = [], removeHosts = [], live } = question;
  if (question.size) under(['size'], () => checkSize(question.size!));
  const { rules = [] } = validateGoal(goal);
  if (!live) compile(cluster, goal);
  const survey = new Survey(rules, size);
  const { more, hosts } = survey.of(cluster);
  const now = { more, size: size ?? null, hosts };
  if (addHosts.length + removeHosts.length === 0) return now;

  const { cluster: changed, fault } = withoutHosts(withCopiesOf(cluster, addHosts), removeHosts, survey.compile);
  const after = survey.of(changed, fault === undefined);
  const kept = after.hosts.filter(({ name }) => !removeHosts.includes(name));
  return { ...now, whatIf: { possible: fault === undefined, ...(fault && { fault }), more: after.more, hosts: kept } };
}

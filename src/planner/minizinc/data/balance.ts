// The data of models/end-state/balance.mzn. The subproblem is the whole problem, with each host's power settled.
import { balancedHosts, gaugesOf, maxMovesOf, SCORE_PER_POINT, tollOf, type Gauge } from '../../../core/balance.ts';
import { largest, range, sumOf } from '../../../core/collections.ts';
import { domainsOf } from '../../problem/domains.ts';
import type { Subproblem } from '../subproblem/subproblem.ts';
import { bounded, column, indexSet, table, UNLIMITED, type Data } from './dzn.ts';
import type { Candidate } from './end-state.ts';

/** The finest of these that keeps the model's products within 32 bits. */
const FINENESS = [100, 30, 10, 3, 1];
/** A deviation is short by at most one part in eight times the square of the steps. Each step adds rows for every host. */
const slopeSteps = (hosts: number): number => (hosts <= 8 ? 24 : hosts <= 20 ? 8 : 4);

function countedHosts({ problem }: Subproblem): number[] {
  const { wantedOn, wantedOff } = domainsOf(problem);
  const switches = [
    ...Array.from(wantedOn.keys(), (to) => ({ kind: 'powerOn' as const, vm: -1, to })),
    ...Array.from(wantedOff.keys(), (to) => ({ kind: 'powerOff' as const, vm: -1, to })),
  ];
  const counted = balancedHosts(problem, switches);
  return range(counted.length).filter((host) => counted[host]);
}

export function balanceData(subproblem: Subproblem, candidates: readonly Candidate[]): Data {
  const { problem, vms } = subproblem;
  const open = problem.objective === 'balance' ? countedHosts(subproblem) : [];
  const hostsOf = ({ capacity }: Gauge): number[] => open.filter((host) => capacity[host] > 0);
  const gauges = open.length > 1 ? gaugesOf(problem).filter((gauge) => hostsOf(gauge).length > 1) : [];
  const running = gauges.length > 0 ? vms.filter((vm) => problem.wanted[vm] === 'running') : [];
  const scoreOf = ({ weight, amounts, capacity }: Gauge, vm: number, host: number): number =>
    capacity[host] > 0 ? (100 * SCORE_PER_POINT * weight * amounts.next[vm]) / capacity[host] : 0;
  const mostScores = gauges.map((gauge) => {
    const ofAll = largest(hostsOf(gauge).map((host) => sumOf(running, (vm) => scoreOf(gauge, vm, host))));
    const isCapped = problem.resources.some(({ capacity }) => capacity === gauge.capacity);
    return isCapped ? Math.min(ofAll, 100 * SCORE_PER_POINT * gauge.weight) : ofAll;
  });
  const steps = slopeSteps(open.length);
  const fineness = FINENESS.find((each) => each * largest(mostScores) * open.length * steps ** 2 < 2 * UNLIMITED) ?? 1;
  const errors = gauges.map((gauge) => {
    const lost = (vm: number, host: number): number => (fineness * scoreOf(gauge, vm, host)) % 1;
    // Each use is rounded down by no more than this, and so is their mean, which then loses one more.
    return Math.ceil(largest(hostsOf(gauge).map((host) => sumOf(running, (vm) => lost(vm, host))))) + 1;
  });
  const migrates = ({ vms: alike, place }: Candidate): boolean =>
    problem.wanted[alike[0]] === 'running' && alike.every((vm) => problem.origin[vm] !== place);
  return {
    max_moves: bounded(maxMovesOf(problem)),
    fineness,
    slope_steps: steps,
    Gauge: indexSet(gauges),
    gauge_hosts: column(gauges, (gauge) => subproblem.placeSet(hostsOf(gauge))),
    candidate_use: table(
      ['Gauge', 'Candidate'],
      gauges.flatMap((gauge) =>
        candidates.map(({ vms: [vm], place }) => Math.floor(fineness * scoreOf(gauge, vm, place))),
      ),
    ),
    most_use: column(mostScores, (most) => bounded(Math.ceil(fineness * most))),
    rounding_error: column(errors, Number),
    candidate_toll: column(candidates, (candidate) => {
      const toll = open.length > 0 && migrates(candidate) ? tollOf(problem, candidate.vms[0], candidate.place) : 0;
      return bounded(Math.floor(fineness * SCORE_PER_POINT * toll));
    }),
  };
}

// The data of models/end-state/soft-rules.mzn.
import { sumOf } from '../../../core/collections.ts';
import type { Partition } from '../../../core/primitives.ts';
import { measuresOf } from '../subproblem/pools.ts';
import { runs } from '../subproblem/scope.ts';
import type { Subproblem } from '../subproblem/subproblem.ts';
import { column, indexSet, runsOf, type Data } from './dzn.ts';

export function softRuleData(subproblem: Subproblem, partitionNumber: (of: { groups?: Partition }) => number): Data {
  const gatherings = subproblem.wishes('sameGroup');
  const separations = subproblem.wishes('disjoint');
  const sides = separations.flatMap(({ sets }) => sets);
  const measures = measuresOf(subproblem);
  const ceilings = subproblem.wishes('ceilings').flatMap(({ weights, unit, pools, penalty }) => {
    const measure = measures.findIndex((each) => each.weights === weights);
    return pools.map(({ hosts, max }) => {
      const bystanders = hosts.flatMap((host) => subproblem.bystandersOn(host));
      const held = sumOf(bystanders, (vm) => (runs(subproblem.problem, vm) ? weights.next[vm] : 0));
      // Room beyond what all the VMs weigh changes nothing, and may be more than a solver can count.
      const all = sumOf(subproblem.visitorsOf(hosts), (vm) => weights.next[vm]);
      return { measure, hosts, room: Math.min(all, max - held), unit, penalty };
    });
  });
  return {
    SoftGathering: indexSet(gatherings),
    soft_gathering_vms: column(gatherings, ({ vms }) => subproblem.vmSet(vms)),
    soft_gathering_partition: column(gatherings, partitionNumber),
    penalty_per_stray: column(gatherings, ({ penalty }) => penalty),
    SoftSeparation: indexSet(separations),
    soft_separation_sides: runsOf(separations.map(({ sets }) => sets)),
    soft_separation_partition: column(separations, partitionNumber),
    penalty_per_pair: column(separations, ({ penalty }) => penalty),
    SoftSide: indexSet(sides),
    soft_side_vms: column(sides, subproblem.vmSet),
    Ceiling: indexSet(ceilings),
    ceiling_measure: column(ceilings, ({ measure }) => measure + 1),
    ceiling_hosts: column(ceilings, ({ hosts }) => subproblem.placeSet(hosts)),
    ceiling_scale: column(ceilings, ({ measure }) => measures[measure].unit),
    ceiling_room: column(ceilings, ({ room }) => room),
    ceiling_step: column(ceilings, ({ unit }) => unit),
    penalty_per_step: column(ceilings, ({ penalty }) => penalty),
  };
}

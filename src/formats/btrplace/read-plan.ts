import type { Action, ActionGraph, Change, Violation } from '../../core/plan.ts';
import type { Problem } from '../../core/problem.ts';
import { Fault, shown } from '../../rules/input/fault.ts';
import { asList, asMapping, asName } from '../../rules/input/values.ts';
import { checkResizes, type Resize } from './check-resizes.ts';
import { asAmount, Elements, field, type Json, optionalField } from './elements.ts';
import type { BtrPlaceInstance } from './read-instance.ts';

/** The plan's timed actions, without dependencies, and what is wrong with its allocations. */
export function readBtrPlacePlan(
  json: Json,
  instance: BtrPlaceInstance,
  problem: Problem,
): { graph: ActionGraph; violations: Violation[] } {
  const [nodes, vms] = [new Elements('node'), new Elements('vm')];
  for (const id of instance.nodeIds) nodes.add(id);
  for (const id of instance.vmIds) vms.add(id);
  const hostAt = (item: Json, key: string): number => field(item, key, (id) => nodes.indexOf(id));
  const vmOf = (item: Json): number => field(item, 'vm', (id) => vms.indexOf(id));

  const changeOf = (id: string, item: Json): Change => {
    const host = (key: string): string => problem.cluster.hosts[hostAt(item, key)].name;
    const vm = (): string => problem.cluster.vms[vmOf(item)].name;
    switch (id) {
      case 'bootNode':
      case 'shutdownNode':
        return { kind: id === 'bootNode' ? 'powerOn' : 'powerOff', host: host('node') };
      case 'bootVM':
        // BtrPlace 1.10 writes `to`.
        return { kind: 'start', vm: vm(), to: host(item.on === undefined && 'to' in item ? 'to' : 'on') };
      case 'shutdownVM':
        return { kind: 'stop', vm: vm(), from: host('on'), leaves: 'waiting' };
      case 'killVM':
        return {
          kind: 'stop',
          vm: vm(),
          leaves: 'terminated',
          ...(typeof item.on === 'number' && { from: host('on') }),
        };
      case 'migrateVM':
        return { kind: 'migrate', vm: vm(), from: host('from'), to: host('to') };
      case 'suspendVM':
      case 'resumeVM':
        return { kind: id === 'suspendVM' ? 'suspend' : 'resume', vm: vm(), from: host('from'), to: host('to') };
      default:
        throw new Fault(['id'], `the action ${shown(id)} is not supported`);
    }
  };
  const resizeOf = (item: Json): Pick<Resize, 'vm' | 'resource' | 'amount'> => {
    const id = field(item, 'id', asName);
    if (id !== 'allocate') throw new Fault(['id'], `the event ${shown(id)} is not supported`);
    return { vm: vmOf(item), resource: field(item, 'rc', asName), amount: field(item, 'amount', asAmount) };
  };

  const actions: Action[] = [];
  const resizes: Resize[] = [];
  const readAction = (item: Json): void => {
    const id = field(item, 'id', asName);
    const [start, end] = [field(item, 'start', asAmount), field(item, 'end', asAmount)];
    if (id === 'allocate') {
      resizes.push({ ...resizeOf(item), time: start, host: hostAt(item, 'on') });
      return;
    }
    const action = { ...changeOf(id, item), id: `a${actions.length + 1}`, start, end, after: [], reason: '' };
    actions.push(action);
    optionalField(item, 'hooks', (value) => {
      const hooks = asMapping(value);
      for (const hook of Object.keys(hooks)) {
        field(hooks, hook, (events) =>
          asList(events, (event) => resizes.push({ ...resizeOf(asMapping(event)), time: end, hookOf: action })),
        );
      }
    });
  };
  field(json, 'actions', (list) => asList(list, (item) => readAction(asMapping(item))));
  actions.sort((a, b) => a.start - b.start);
  return { graph: { actions, barriers: [] }, violations: checkResizes(problem, actions, resizes) };
}

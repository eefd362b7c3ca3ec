import type { Cluster, Host, HostState, Link, Vm, VmState } from '../../core/cluster.ts';
import { DEFAULT_DURATIONS } from '../../core/durations.ts';
import { InputError } from '../../core/input-error.ts';
import type { Objective } from '../../core/plan.ts';
import type { Problem } from '../../core/problem.ts';
import { compile } from '../../rules/compile.ts';
import { Fault, moved, shown, under } from '../../rules/input/fault.ts';
import type { Goal } from '../../rules/goal.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import { asList, asMapping, asName, asWhole } from '../../rules/input/values.ts';
import { sectionText } from '../json.ts';
import { asAmount, checkedAt, Elements, field, type Json, optionalField } from './elements.ts';
import { readConstraints } from './read-constraints.ts';
import { type Network, readNetwork, transferMiB } from './read-network.ts';

/** What a plan in BtrPlace's format needs of its instance. */
export interface BtrPlaceInstance {
  readonly model: unknown;
  /** The model as the file has it. Copying that is quicker than writing the model anew. */
  readonly modelText?: string;
  /** BtrPlace's number for each of the cluster's hosts, and for each of its VMs. */
  readonly nodeIds: readonly number[];
  readonly vmIds: readonly number[];
}

type Editable<T> = { -readonly [K in keyof T]: T[K] } & { resources: Record<string, number> };

const OBJECTIVES = new Map<string, Objective>([
  ['minimizeMTTR', 'cost'],
  ['minimizeMTTRMigrationScheduling', 'cost'],
  ['minimizeMigrations', 'migrations'],
]);
const ONE_SECOND = Object.fromEntries(
  Object.keys(DEFAULT_DURATIONS).map((kind) => [kind, { seconds: 1, secondsPerGiB: 0 }]),
);
const NODE_KEYS = ['runningVMs', 'sleepingVMs'];
const NO_ATTRIBUTES: Json = {};

export function readInstance(
  fileName: string,
  json: Json,
): { cluster: Cluster; goal: Goal; problem: Problem; instance: BtrPlaceInstance } {
  try {
    const model = field(json, 'model', (value) => new Model(asMapping(value)));
    const { nodes, vms, postCopy, cluster } = model;
    const rules = field(json, 'constraints', (value) => readConstraints(value, nodes, vms, postCopy));
    const perCluster = model.network?.mostMigrations;
    const goal = { rules: perCluster ? [...rules, { maxMigrations: { perCluster, name: 'the switch' } }] : rules };
    const problem = compile(cluster, goal, optionalField(json, 'objective', readObjective));
    const instance = { model: json.model, modelText: sectionText(json, 'model'), nodeIds: nodes.ids, vmIds: vms.ids };
    return { cluster, goal, problem, instance };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    const [section, index] = error.path;
    const fault = section === 'rules' ? new Fault(['constraints', index], error.reason) : error;
    throw new InputError(`${fileName}: ${fault.message}`);
  }
}

function readObjective(value: unknown): Objective {
  const id = field(asMapping(value), 'id', asName);
  const objective = OBJECTIVES.get(id);
  if (!objective) throw new Fault([], `the objective ${shown(id)} is not supported`);
  return objective;
}

function secondsOf(key: string, value: unknown): number | undefined {
  return value === undefined ? undefined : checkedAt(key, value, asSeconds);
}

function asSeconds(value: unknown): number {
  return asWhole(value, 1, LIMITS.actionSeconds);
}

/** Every resource is a named one, so hosts have no CPU or memory of their own, and all are held to strictly. */
class Model {
  readonly nodes = new Elements('node');
  readonly vms = new Elements('vm');
  readonly postCopy = new Set<string>();
  readonly cluster: Cluster;
  network?: Network;
  private readonly hostStates: HostState[] = [];
  private readonly vmStates: VmState[] = [];
  private readonly vmHosts: number[] = [];

  constructor(json: Json) {
    field(json, 'mapping', (mapping) => this.readMapping(asMapping(mapping)));
    const views = optionalField(json, 'views', (list) => asList(list, (view) => asMapping(view))) ?? [];
    const eachView = (id: string, read: (view: Json) => void): void =>
      views.forEach((view, at) => view.id === id && under(['views', at], () => read(view)));
    const odd = views.findIndex(({ id }) => id !== 'ns' && id !== 'shareableResource' && id !== 'net');
    if (odd >= 0) throw new Fault(['views', odd], `the view ${shown(views[odd].id)} is not supported`);

    eachView('ns', (view) => field(view, 'map', (map) => (view.type === 'node' ? this.nodes : this.vms).rename(map)));
    const hosts = this.hostStates.map((state, host): Editable<Host> => {
      return { name: this.nodes.nameAt(host), state, cpu: 0, memoryMiB: 0, resources: {}, durations: undefined };
    });
    const vms = this.vmStates.map((state, vm): Editable<Vm> => {
      const host = state === 'waiting' ? undefined : hosts[this.vmHosts[vm]].name;
      return {
        name: this.vms.nameAt(vm),
        state,
        host,
        vcpus: 0,
        cpu: 0,
        memoryMiB: 0,
        resources: {},
        durations: undefined,
      };
    });
    const resources = new Set<string>();
    eachView('shareableResource', (view) => {
      const resource = field(view, 'rcId', asName);
      if (resources.has(resource)) throw new Fault(['rcId'], `the resource ${shown(resource)} has two views`);
      if (resources.add(resource).size > LIMITS.resources)
        throw new Fault([], `the limit is ${LIMITS.resources} resources`);
      readAmounts(view, resource, 'nodes', 'defCapacity', this.nodes, hosts);
      readAmounts(view, resource, 'vms', 'defConsumption', this.vms, vms);
    });
    eachView('net', (view) => (this.network = readNetwork(view, this.nodes)));
    const links = this.network?.links;
    const attributes = optionalField(json, 'attributes', asMapping) ?? NO_ATTRIBUTES;
    under(['attributes'], () => this.readAttributes(attributes, hosts, vms, links ?? []));
    const durations = links ? { ...ONE_SECOND, migrate: { seconds: 0, secondsPerGiB: 0 } } : ONE_SECOND;
    this.cluster = { hosts, vms, durations, ...(links && { links }) };
  }

  private readMapping(mapping: Json): void {
    let [state, host]: [VmState, number] = ['running', -1];
    const addVm = (id: unknown): number => {
      this.vmStates.push(state);
      this.vmHosts.push(host);
      return this.vms.add(id);
    };
    const addAll = (ids: unknown): unknown => asList(ids, addVm);
    const addVms = (json: Json, key: string, theirState: VmState): void => {
      state = theirState;
      optionalField(json, key, addAll);
    };
    field(mapping, 'onlineNodes', (value) => {
      const online = asMapping(value);
      for (const id of Object.keys(online)) {
        checkedAt(id, online[id], (held) => {
          host = this.nodes.add(/^\d+$/.test(id) ? Number(id) : id);
          this.hostStates.push('online');
          const lists = asMapping(held, NODE_KEYS);
          addVms(lists, 'runningVMs', 'running');
          addVms(lists, 'sleepingVMs', 'sleeping');
        });
      }
    });
    optionalField(mapping, 'offlineNodes', (ids) =>
      asList(ids, (id) => (this.hostStates[this.nodes.add(id)] = 'offline')),
    );
    host = -1;
    addVms(mapping, 'readyVMs', 'waiting');
  }

  private readAttributes(json: Json, hosts: Editable<Host>[], vms: Editable<Vm>[], links: readonly Link[]): void {
    const each = (key: string, { ids }: Elements, read: (attributes: Json, index: number) => void): void => {
      const byId = optionalField(json, key, asMapping) ?? NO_ATTRIBUTES;
      let index = 0;
      try {
        for (; index < ids.length; index++) read(asMapping(byId[ids[index]] ?? NO_ATTRIBUTES), index);
      } catch (error) {
        throw moved([key, ids[index]], error);
      }
    };
    each('nodes', this.nodes, (attributes, host) => {
      hosts[host].durations = {
        powerOn: secondsOf('boot', attributes.boot),
        powerOff: secondsOf('shutdown', attributes.shutdown),
      };
    });
    // Links are listed from the leaves up, so a node's own link is the first that has it alone behind.
    const ownMbps = new Map(
      links
        .toReversed()
        .filter((link) => link.hosts.length === 1)
        .map((link) => [link.hosts[0], link.bandwidthMbps]),
    );
    each('vms', this.vms, (attributes, index) => {
      const vm = vms[index];
      if (attributes.postCopy === true) this.postCopy.add(vm.name);
      const linkMbps = vm.state === 'running' ? ownMbps.get(vm.host!) : undefined;
      if (linkMbps !== undefined) vm.memoryMiB = transferMiB(attributes, linkMbps);
      vm.durations = {
        start: secondsOf('boot', attributes.boot),
        stop: secondsOf('shutdown', attributes.shutdown),
        kill: secondsOf('kill', attributes.kill) ?? 1,
        migrate: linkMbps === undefined ? secondsOf('migrate', attributes.migrate) : undefined,
        suspend: secondsOf('suspend', attributes.suspend),
        resume: secondsOf('resume', attributes.resume),
      };
    });
  }
}

function readAmounts(
  view: Json,
  resource: string,
  key: string,
  defaultKey: string,
  { ids }: Elements,
  items: readonly { resources: Record<string, number> }[],
): void {
  const fallback = optionalField(view, defaultKey, asAmount) ?? 0;
  const amounts = field(view, key, asMapping);
  let index = 0;
  try {
    for (; index < ids.length; index++) {
      const value = asAmount(amounts[ids[index]] ?? fallback);
      if (resource === '__proto__') items[index].resources = { ...items[index].resources, [resource]: value };
      else items[index].resources[resource] = value;
    }
  } catch (error) {
    throw moved([key, ids[index]], error);
  }
}

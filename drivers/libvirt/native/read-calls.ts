import { ERROR, SHUT_OFF, STATE } from '../constants.ts';
import { attempt, hasCode, orElse } from '../errors.ts';
import * as c from './bindings.ts';
import { uuidOf, type Pointer } from './bindings.ts';
import { listen, type Ending } from './events.ts';
import { activityOf, type Activity } from './job-calls.ts';
import { isStoppedWithHost } from './libvirt-guests.ts';
import type { Link } from './link.ts';

export interface RawDomain {
  readonly uuid: string;
  /** Differs each time the domain starts or arrives, and is -1 while it is shut off. */
  readonly id: number;
  readonly state: number;
  readonly reason: number;
  /** Who ended the last run of a domain that has shut down, if that was heard. */
  readonly endedBy?: Ending;
  readonly liveXml?: string;
  /** The persistent definition. A transient domain has none. */
  readonly storedXml?: string;
  readonly autostart: boolean;
  readonly managedSave: boolean;
  readonly snapshots: boolean;
  /** Those of incremental backups. */
  readonly checkpoints: boolean;
  /** It is paused, and its process shows no sign of ever having run the guest. */
  readonly neverRan?: boolean;
  readonly activity?: Activity;
}

export interface CpuSample {
  readonly uuid: string;
  readonly id: number;
  /** Time that the vCPUs have run or have waited to run. */
  readonly demandNs: number;
  readonly atMs: number;
}

const LIST = {
  active: 1,
  persistent: 1 << 2,
  managedSave: 1 << 8,
  autostart: 1 << 10,
  snapshots: 1 << 12,
  checkpoints: 1 << 14,
};
const XML = { secure: 1, inactive: 2 };
const STATS = { cpu: 1 << 1, vcpu: 1 << 3, block: 1 << 5, noWait: 1 << 29 };
/** More than a vCPU's thread takes to set itself up. */
const VCPU_SET_UP_NS = 100e6;

async function xmlOf(link: Link, domain: Pointer, flags: number): Promise<string> {
  // A definition that moves must keep its console password, which a read-only connection may not see.
  const xml = await attempt(link.text('virDomainGetXMLDesc', domain, flags | XML.secure));
  if (hasCode(xml, ERROR.denied)) return link.text('virDomainGetXMLDesc', domain, flags);
  if (xml instanceof Error) throw xml;
  return xml;
}

/** Every domain, or those that have the given name or UUID. */
export async function domains(link: Link, only?: { name?: string; uuid?: string }): Promise<RawDomain[]> {
  const listener = await listen(link);
  const list = (flags: number) => link.list('virDomainFree', 'virConnectListAllDomains', flags);
  const wanted = (await list(0)).filter(
    (domain) => !only || uuidOf(domain) === only.uuid || c.local.virDomainGetName(domain) === only.name,
  );
  if (wanted.length === 0) return [];
  const having = async (flags: number) => new Set((await list(flags)).map(uuidOf));
  const persistent = await having(LIST.persistent);
  const autostart = await having(LIST.autostart);
  const managedSave = await having(LIST.managedSave);
  const snapshots = await having(LIST.snapshots);
  const checkpoints = await orElse(having(LIST.checkpoints), new Set<string>());

  const endingOf = (uuid: string) => listener.endingOf(uuid, () => isStoppedWithHost(link, uuid));

  async function read(domain: Pointer): Promise<RawDomain> {
    const uuid = uuidOf(domain);
    const [[state], [reason]] = await stateOf(link, domain);
    const active = state !== STATE.shutOff;
    if (active) listener.sawRunning(uuid);
    const activity = active ? await activityOf(link, domain, state, reason) : undefined;
    return {
      uuid,
      id: c.local.virDomainGetID(domain) as number,
      state,
      reason,
      endedBy: !active && reason === SHUT_OFF.shutdown ? await endingOf(uuid) : undefined,
      activity,
      neverRan: state === STATE.paused && !activity && !(await showsWork(link, domain)),
      liveXml: active ? await xmlOf(link, domain, 0) : undefined,
      storedXml: persistent.has(uuid) ? await xmlOf(link, domain, XML.inactive) : undefined,
      autostart: autostart.has(uuid),
      managedSave: managedSave.has(uuid),
      snapshots: snapshots.has(uuid),
      checkpoints: checkpoints.has(uuid),
    };
  }

  const found = [];
  for (const domain of wanted) {
    let result = await attempt(read(domain));
    // A job that ended between the two questions would otherwise look like a VM at rest in its former state.
    if (!(result instanceof Error) && result.liveXml && !result.activity) {
      const after = await orElse(stateOf(link, domain), [[-1]]);
      if (after[0][0] !== result.state) result = await attempt(read(domain));
    }
    if (hasCode(result, ERROR.noDomain)) continue;
    if (result instanceof Error) throw result;
    if (result.liveXml ?? result.storedXml) found.push(result);
  }
  return found;
}

async function stateOf(link: Link, domain: Pointer): Promise<number[][]> {
  const [state, reason] = [[0], [0]];
  await link.call('virDomainGetState', domain, state, reason, 0);
  return [state, reason];
}

/** Makes a call for statistics, which gives their number and puts them in `records`. */
async function statsOf(
  link: Link,
  ask: (records: [Pointer | null]) => Promise<number>,
): Promise<{ domain: Pointer; stats: [string, number][] }[]> {
  const records: [Pointer | null] = [null];
  const count = await orElse(ask(records), 0);
  link.defer(() => c.local.virDomainStatsRecordListFree(records[0]));
  return c.readPointers(records[0], count).map((record) => {
    const { domain, parameters, count: length } = c.readStatsRecord(record);
    return { domain, stats: [...c.readNumbers(parameters, length)] };
  });
}

/** Both counters begin at nothing in each new process, such as the one that a migration arrives in. */
async function showsWork(link: Link, domain: Pointer): Promise<boolean> {
  const [record] = await statsOf(link, (records) =>
    link.call('virDomainListGetStats', [domain, null], STATS.vcpu | STATS.block, records, 0),
  );
  return Boolean(
    record?.stats.some(([name, value]) =>
      /^vcpu\.\d+\.time$/.test(name) ? value > VCPU_SET_UP_NS : /^block\.\d+\.(rd|wr)\.reqs$/.test(name) && value > 0,
    ),
  );
}

/** Domains whose hypervisor reports no CPU time are left out. */
export async function cpuSamples(link: Link): Promise<CpuSample[]> {
  const found = await statsOf(link, (records) =>
    link.call(
      'virConnectGetAllDomainStats',
      link.connection,
      STATS.cpu | STATS.vcpu,
      records,
      LIST.active | STATS.noWait,
    ),
  );
  const atMs = Number(process.hrtime.bigint()) / 1e6;
  return found.flatMap(({ domain, stats }) => {
    const sum = (pattern: RegExp) =>
      stats.reduce((total, [name, value]) => total + (pattern.test(name) ? value : 0), 0);
    // The whole process's time includes the work of migrating, which is not the guest's demand.
    const ranNs = sum(/^vcpu\.\d+\.time$/) || sum(/^cpu\.time$/);
    const waitedNs = sum(/^vcpu\.\d+\.delay$/) || sum(/^vcpu\.\d+\.wait$/);
    const id = c.local.virDomainGetID(domain) as number;
    return ranNs ? [{ uuid: uuidOf(domain), id, demandNs: ranNs + waitedNs, atMs }] : [];
  });
}

import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import {
  type Created,
  type CreateRequest,
  DONE,
  type Failure,
  type Provisioner,
} from '../../../src/plugin/backend/index.ts';
import { UNDEFINE } from '../constants.ts';
import type { Described } from '../monitor/describe.ts';
import { failureOf } from './driver.ts';
import { attempt, orElse, Refusal } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import type { Survey } from '../monitor/inventory.ts';
import { answeringHosts } from '../monitor/monitor.ts';
import type { FileInfo } from '../native/file-calls.ts';
import { withNotes } from '../documents/notes.ts';
import { settle } from '../settle/settle.ts';
import { filesInUse } from '../monitor/files-in-use.ts';
import { stampOf } from '../monitor/sharing.ts';
import type { Site } from '../site.ts';
import { instantiate, seedImage } from '../documents/template.ts';

const refuse = (why: string): Refusal => new Refusal(why, { permanent: true });

async function find(site: Site, name: string): Promise<{ found?: Described; survey: Survey }> {
  const { vms, survey } = await settle(site, name);
  return { found: vms.find(({ vm }) => vm.name === name), survey };
}

/** Hosts take turns, so that VMs on local disks do not all begin on one. */
async function chooseHost(
  site: Site,
  survey: Survey,
  request: CreateRequest,
  turn: number,
): Promise<{ host: HostClient; base?: FileInfo }> {
  const { baseDisk } = request.template;
  const hosts = answeringHosts(site, survey).filter(({ name }) => name === (request.host ?? name));
  if (hosts.length === 0)
    throw new Refusal(request.host === undefined ? 'no host answers' : `${request.host} is not a host that answers`);
  for (let index = 0; index < hosts.length; index++) {
    const host = hosts[(turn + index) % hosts.length];
    if (baseDisk === undefined) return { host };
    const base = (await orElse(host.ask('statFiles', [baseDisk]), undefined))?.get(baseDisk);
    if (base) return { host, base };
  }
  throw new Refusal(
    `${request.host === undefined ? 'no host has the' : `${request.host} has no`} base disk ${baseDisk}`,
  );
}

async function create(site: Site, request: CreateRequest, turn: number, signal?: AbortSignal): Promise<Created> {
  const { vm, job, template, cloudInit } = request;
  if (!/^[^/\p{Cc}]+$/u.test(vm)) throw refuse('a VM needs a name without "/" or control characters');
  const { found, survey } = await find(site, vm);
  if (found) {
    const { uuid, host, notes } = found.main;
    if (!notes.created || notes.created.job !== job) throw refuse(`the name ${vm} is taken by a VM on ${host.name}`);
    if (notes.created.ready) return { vm, id: uuid, host: host.name, files: notes.created.files };
    await remove(site, vm);
  }

  const { host, base } = await chooseHost(site, survey, request, turn);
  const uuid = randomUUID();
  // Named by the UUID, a file can be nobody else's, and nothing of the submitter's reaches a path.
  const directory = template.directory ?? (base ? posix.dirname(template.baseDisk!) : host.imageDirectory);
  const overlay = base && posix.join(directory, `vmshift-${uuid}.qcow2`);
  const seed = cloudInit && posix.join(directory, `vmshift-${uuid}-seed.iso`);
  const files = [overlay, seed].filter((path) => path !== undefined);
  const capacityBytes = template.diskMiB === undefined ? base?.capacityBytes : template.diskMiB * 2 ** 20;
  if (base && capacityBytes! < base.capacityBytes)
    throw refuse(`diskMiB is less than the size of ${template.baseDisk}`);
  const xml = instantiate(request, { uuid, overlay, seed });
  const seedContent = cloudInit && (await seedImage(vm, uuid, cloudInit));
  if (signal?.aborted) throw new Refusal('not begun, because its time was up');

  // The record comes before the files, so that a crash leaves none that nothing knows of.
  await host.ask('define', withNotes(xml, { job, created: { job, files, ready: false } }));
  try {
    const backing = base && { path: template.baseDisk!, format: base.format };
    if (overlay) await host.ask('createFile', overlay, { capacityBytes: capacityBytes!, format: 'qcow2', backing });
    if (seed) await host.ask('writeFile', seed, seedContent!);
    const [copy] = await host.read({ name: vm, uuid });
    await host.note(copy, { created: { job, files, ready: true }, unbooted: true });
  } catch (error) {
    await attempt(remove(site, vm));
    throw error;
  }
  return { vm, id: uuid, host: host.name, files };
}

async function remove(site: Site, name: string): Promise<void> {
  const { found, survey } = await find(site, name);
  if (!found) return;
  const { main, state, frozen, copies } = found;
  const { created, sleep, leftBehind = [], litter = [], supersedes } = main.notes;
  if (!created) throw refuse(`vmshift did not create ${name}, and leaves it as it is`);
  if (state === 'running') throw new Refusal(`${name} is running on ${main.host.name}`);
  if (frozen !== undefined) throw new Refusal(`${name} is left alone: ${frozen}`);
  if (main.snapshots || main.checkpoints || main.notes.snapshots)
    throw refuse(`${name} has snapshots, which vmshift did not create`);
  const home = sleep?.home ?? main.host.name;
  const doomed = [
    ...(sleep && sleep.phase !== 'discarded' ? [{ host: main.host.name, path: sleep.image }] : []),
    ...created.files.map((path) => ({ host: home, path })),
    ...litter,
  ];
  // The notes are the only record of these, so they stay until every host concerned has answered.
  const concerned = [
    main.host.name,
    ...(supersedes?.hosts ?? []),
    ...[...doomed, ...leftBehind].map(({ host }) => host),
  ];
  const silent = concerned.find((host) => survey.problems.has(host));
  if (silent !== undefined) throw new Refusal(`${silent} has a part of ${name}, and does not answer`);

  await main.host.note(main, { created: { ...created, ready: false } });
  for (const { host, path, stamp } of leftBehind.filter((file) => created.files.includes(file.path))) {
    const holder = site.inventory.hosts.get(host);
    const file = (await holder?.ask('statFiles', [path]))?.get(path);
    if (!holder || !file || (stamp !== undefined && stampOf(file) !== stamp)) continue;
    const others = (await holder.read()).filter(({ uuid }) => uuid !== main.uuid);
    if (!(await filesInUse(site, holder, others)).has(path)) doomed.push({ host, path });
  }
  for (const { host, path } of doomed) await site.inventory.hosts.get(host)?.ask('deleteFile', path);
  for (const copy of copies) if (copy.seen === 'now') await copy.host.ask('undefine', copy.uuid, UNDEFINE.nvram);
}

async function assignJob(site: Site, name: string, job: string | undefined): Promise<void> {
  const { found } = await find(site, name);
  if (!found) throw new Refusal(`no VM is named ${name}`);
  if (found.main.notes.job === job) return;
  if (found.frozen !== undefined) throw new Refusal(`${name} is left alone: ${found.frozen}`);
  await found.main.host.note(found.main, { job });
}

export function createProvisioner(site: Site): Provisioner {
  let turn = 0;
  const alone = <T>(vm: string, work: () => Promise<T>): Promise<T | Failure> =>
    site.locks.holding(vm, async () => {
      const result = await attempt(work());
      return result instanceof Error ? failureOf(result) : result;
    });
  return {
    create: (request, signal) =>
      alone(request.vm, async () => ({ ok: true, created: await create(site, request, turn++, signal) })),
    delete: (vm) => alone(vm, () => remove(site, vm).then(() => DONE)),
    assignJob: (vm, job) => alone(vm, () => assignJob(site, vm, job).then(() => DONE)),
  };
}

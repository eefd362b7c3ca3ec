import { isIPv6 } from 'node:net';
import { ERROR, MIGRATE } from '../constants.ts';
import type { Disk } from '../documents/definition.ts';
import { disksOf } from '../monitor/describe.ts';
import { attempt, hasCode, Refusal } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import type { MigrationRequest } from '../native/domain-calls.ts';
import { filesInUse } from '../monitor/files-in-use.ts';
import { packSnapshots } from '../settle/snapshots.ts';
import { stampOf } from '../monitor/sharing.ts';
import type { Site } from '../site.ts';
import {
  announce,
  checkDestination,
  checkMemoryCanLeave,
  gatherDefinition,
  part,
  superviseJob,
  type Task,
} from './task.ts';
import { stage } from './progress.ts';

const MBPS_PER_MIB_PER_SECOND = 8.388608;

/**
 * The domain arrives paused. If the destination's last answer is lost, libvirt resumes the source, and a destination
 * that had started by itself would make two. No flag here ever overrides one of libvirt's safety checks.
 */
export function migrationTo({ options }: Site, to: HostClient): MigrationRequest {
  const { autoConverge = true, migrationTls, bandwidthMbps } = options;
  const address = to.settings.migrationAddress;
  const parameters: [string, string | number][] = [];
  if (address) parameters.push(['migrate_uri', `tcp://${isIPv6(address) ? `[${address}]` : address}`]);
  if (bandwidthMbps) parameters.push(['bandwidth', Math.max(1, Math.round(bandwidthMbps / MBPS_PER_MIB_PER_SECOND))]);
  // libvirt's other hypervisor drivers refuse the flags that only QEMU has.
  const isQemu = to.settings.uri.startsWith('qemu');
  const qemuFlags = MIGRATE.abortOnIoError | (autoConverge ? MIGRATE.autoConverge : 0);
  const flags = MIGRATE.live | MIGRATE.arrivePaused | (isQemu ? qemuFlags : 0) | (migrationTls ? MIGRATE.tls : 0);
  return { uri: to.settings.uri, unpause: false, flags, parameters };
}

/** Checks that the disks can be copied, and gives the step that makes their files. Nothing of anyone else's is overwritten. */
async function planCopies(
  { site, main, signal, onProgress }: Task,
  to: HostClient,
  disks: readonly Disk[],
): Promise<() => Promise<void>> {
  const refuse = (why: string) => new Refusal(why, { permanent: true });
  const paths = disks.map(({ path }) => path);
  const device = disks.find(({ kind }) => kind !== 'file');
  if (device) throw refuse(`${device.path} is not a file, so it cannot be copied`);
  const [here, there] = await Promise.all([main.host.ask('statFiles', paths), to.ask('statFiles', paths)]);
  const written = disks.find(({ writable }) => writable);
  if (main.snapshots && written) throw refuse(`a copy of ${written.path} would lose its snapshots`);
  const others = (await to.read()).filter(({ uuid }) => uuid !== main.uuid);
  const inUse = await filesInUse(site, to, others);
  for (const disk of disks) {
    const { path } = disk;
    const former = main.notes.leftBehind?.find((file) => file.host === to.name && file.path === path);
    if (there.has(path) && (inUse.has(path) || stampOf(there.get(path)!) !== former?.stamp))
      throw refuse(`${to.name} already has a file ${path}`);
    const backing = here.get(path)?.backing;
    if (!backing) continue;
    const base = { owner: main.host, disk: { kind: disk.kind, path: backing.path } };
    await site.sharing.compare([base], [main.host, to]);
    if (!site.sharing.hostsWith(base).includes(to.name))
      throw refuse(`${to.name} is not known to share ${backing.path}, on which ${path} is based`);
  }
  return async () => {
    for (const [index, { path, target, format, writable }] of disks.entries()) {
      const options = { signal, onProgress: stage(onProgress, index / disks.length, (index + 1) / disks.length) };
      if (there.has(path)) await to.ask('deleteFile', path);
      if (!writable) await main.host.run(options, 'copyFile', path, { uri: to.settings.uri, path });
      else
        await to.ask('createFile', path, {
          capacityBytes: await main.host.ask('diskBytes', main.uuid, target),
          format,
          backing: here.get(path)?.backing,
        });
    }
  };
}

export async function migrate(asked: Task, to: HostClient, copiesDisks: boolean): Promise<void> {
  checkMemoryCanLeave(asked);
  if (to.facts!.uuid === asked.main.host.facts!.uuid)
    throw new Refusal(`${to.name} has the same host UUID as ${asked.main.host.name}`, { permanent: true });
  await checkDestination(asked, to, { copiesDisks });
  if (asked.main.pinnedBy)
    throw new Refusal(`it cannot migrate live because of ${asked.main.pinnedBy}`, { permanent: true });
  const task = await gatherDefinition(asked);
  const { site, main } = task;
  const { host, uuid, paused } = main;
  const disks = disksOf(site, main, false)
    .filter((owned) => !site.sharing.hostsWith(owned).includes(to.name))
    .map(({ disk }) => disk);
  const filesShare = disks.some(({ writable }) => !writable) ? 0.2 : 0;
  const makeFiles = disks.length > 0 ? await planCopies(part(task, 0, filesShare), to, disks) : undefined;

  await announce(main, {
    move: { from: host.name, to: to.name, live: true, paused, files: disks.map(({ path }) => path) },
    ...(main.snapshots && { snapshots: await packSnapshots(main) }),
  });
  if (main.snapshots) await host.ask('forgetSnapshots', uuid);
  await makeFiles?.();
  await to.noticeVolumes(main);
  const base = migrationTo(site, to);
  const mirrored = disks.filter((disk) => disk.writable).map(({ target }) => ['migrate_disks', target] as const);
  // libvirt looks for a volume in its pool only when it copies whole disks. Otherwise it takes the volume for missing.
  const copy = disks.some(({ writable, pool }) => writable && pool) ? MIGRATE.copyWholeDisks : MIGRATE.copyTopImages;
  const request = {
    ...base,
    unpause: !paused,
    flags: base.flags | MIGRATE.persistDestination | MIGRATE.undefineSource | (mirrored.length > 0 ? copy : 0),
    parameters: [...base.parameters, ...mirrored],
  };
  const result = await attempt(
    superviseJob(part(task, filesShare, 1), (options) => host.run(options, 'migrate', uuid, request), {
      peer: to,
      copiesDisks: mirrored.length > 0,
    }),
  );
  if (hasCode(result, ERROR.migrationUnsafe)) {
    const { id } = main;
    site.refusedMigrations.set(uuid, (copy) =>
      copy.host === host && copy.id === id ? 'storage that libvirt calls unsafe to migrate' : undefined,
    );
  }
  if (result instanceof Error) throw result;
}

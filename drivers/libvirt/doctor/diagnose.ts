import { posix } from 'node:path';
import { type Finding, formatMemory } from '../../../src/plugin/backend/index.ts';
import { disksOf, type Described, type Description } from '../monitor/describe.ts';
import { attempt } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import { answeringHosts } from '../monitor/monitor.ts';
import { probeMigration } from './probe.ts';
import { fixForLacking, reporter } from './reporter.ts';
import { isUnsettled } from '../settle/settle.ts';
import { filesInUse } from '../monitor/files-in-use.ts';
import { MAX_COMPARISONS, stampOf } from '../monitor/sharing.ts';
import type { Site } from '../site.ts';
import { isSuperseded } from '../monitor/vm-status.ts';

function connection(host: HostClient, { survey }: Description, others: readonly HostClient[]): Finding {
  const { name, facts, settings } = host;
  const say = reporter('connection', { host: name });
  if (survey.off.has(name)) return say.ok(`${name} is powered off`);
  const problem = survey.problems.get(name);
  if (problem !== undefined) {
    return say.error(
      `${name} is unreachable: ${problem}`,
      `Check that libvirtd runs there, and that virsh connects to ${settings.uri} without a prompt.`,
    );
  }
  const twin = others.find((other) => other !== host && other.facts?.uuid === facts!.uuid);
  if (!twin) return say.ok(`${name} answers, with ${facts!.cores} cores and ${formatMemory(facts!.memoryMiB)}`);
  return say.error(
    `${name} and ${twin.name} have the same host UUID, so libvirt will not migrate between them`,
    'If they are one machine, list it once. If they are clones, set a different host_uuid in each libvirtd.conf.',
  );
}

async function images(site: Site, host: HostClient, { vms }: Description): Promise<Finding[]> {
  const say = reporter('images', { host: host.name });
  const largestMiB = vms.reduce(
    (most, { main, state }) => (main.host === host && state === 'running' ? Math.max(most, main.memoryMiB) : most),
    0,
  );
  const places = [
    { directory: host.imageDirectory, store: undefined },
    ...(site.options.stores ?? []).map(({ directory, name }) => ({ directory, store: name })),
  ];
  const findings = [];
  for (const { directory, store } of places) {
    const where = `${directory} on ${host.name}`;
    const free = await attempt(host.ask('freeBytes', directory, false));
    if (free instanceof Error)
      findings.push(
        say.error(
          `${where} cannot be read: ${free.message}`,
          "Make it a directory that libvirtd may write to, and check that libvirt's storage driver is installed.",
        ),
      );
    else if (free === undefined && store !== undefined)
      findings.push(say.error(`${where}, the store ${store}, does not exist`, 'Mount it there.'));
    else if (directory.startsWith('/var/tmp/vmshift-images-'))
      findings.push(
        say.warning(`${host.name} would keep images in /var/tmp, which may be cleaned`, 'Set imageDirectory.'),
      );
    else if (free === undefined) findings.push(say.ok(`${where} will be made by the first suspension`));
    else {
      const freeMiB = Math.floor(free / 2 ** 20);
      const message = `${where} has ${formatMemory(freeMiB)} free`;
      findings.push(
        freeMiB >= largestMiB
          ? say.ok(message)
          : say.warning(`${message}, less than its largest VM's memory`, 'Make room, or set imageDirectory.'),
      );
    }
  }
  return findings;
}

/** Each host is checked against the next, which covers every host as a source and as a destination. */
async function migration(site: Site, from: HostClient, to: HostClient): Promise<Finding> {
  const say = reporter('migration', { host: to.name });
  const address = to.settings.migrationAddress ?? to.facts!.hostname;
  const fix = `Let the other hosts reach TCP ports 49152-49215 of ${to.name}, and set its migrationAddress if they cannot resolve its name.`;
  if (/^localhost\b/.test(address))
    return say.error(
      `${to.name} calls itself ${address}, so nothing can migrate to it`,
      'Give it a host name, or set its migrationAddress.',
    );
  const common = from.facts!.guestTypes.filter((type) => to.facts!.guestTypes.includes(type));
  if (common.length === 0)
    return say.warning(
      `${from.name} and ${to.name} run no kind of guest in common`,
      'Install the same hypervisor on both.',
    );
  if (!site.options.probeMigration)
    return say.ok(`${to.name} receives migrations as ${address} (not tried: probeMigration is off)`);
  const guestType =
    common.find((type) => /^(kvm|xen)\//.test(type)) ?? common.find((type) => type.endsWith('/x86_64')) ?? common[0];
  const problem = await probeMigration(site, from, to, guestType);
  const path = `a trial migration from ${from.name} to ${to.name}`;
  return problem === undefined ? say.ok(`${path} worked`) : say.error(`${path} failed: ${problem}`, fix);
}

function definitions(site: Site, description: Description, { vm, main, copies, frozen }: Described): Finding[] {
  const findings: Finding[] = [];
  const say = reporter('definitions', { vm: vm.name });
  if (frozen !== undefined && main.seen === 'now') {
    const passing = copies.some((copy) => copy.activity);
    findings.push(
      say[passing ? 'warning' : 'error'](
        `${vm.name} is left alone: ${frozen}`,
        passing
          ? 'Wait for libvirt to finish.'
          : 'Look at it on each host with virsh, and keep only the copy that is wanted.',
      ),
    );
  }
  if (isUnsettled(site, description.survey, copies)) {
    findings.push(
      say.warning(
        `an operation on ${vm.name} is half done`,
        'vmshift winds it up before it next acts, once the hosts concerned answer.',
      ),
    );
  }
  for (const copy of copies.filter(
    (each) => each !== main && each.storedXml && !each.active && !isSuperseded(each, copies),
  )) {
    const fix = main.storedXml
      ? `Undefine it on ${copy.host.name}.`
      : `Define it on ${main.host.name}, and undefine it on ${copy.host.name}.`;
    const message = `${vm.name} is on ${main.host.name}, and also defined on ${copy.host.name}`;
    findings.push(
      copy.autostart
        ? reporter('autostart', { vm: vm.name, host: copy.host.name }).error(
            `${message}, where it would autostart`,
            fix,
          )
        : say.warning(message, fix),
    );
  }
  return findings;
}

/** A former disk may have been deleted, written to or taken into use since a storage copy left it. */
async function formerDisks(site: Site, host: HostClient, { vms, survey }: Description): Promise<Finding[]> {
  const left = vms.flatMap(({ vm, main }) =>
    (main.notes.leftBehind ?? []).filter((file) => file.host === host.name).map((file) => ({ ...file, vm: vm.name })),
  );
  if (left.length === 0) return [];
  const files = await attempt(
    host.ask(
      'statFiles',
      left.map(({ path }) => path),
      true,
    ),
  );
  const users = await attempt(filesInUse(site, host, [...survey.vms.values()].flat()));
  if (files instanceof Error || users instanceof Error) return [];
  return left.flatMap(({ vm, path, stamp }) => {
    const say = reporter('storage', { vm, host: host.name });
    const file = files.get(path);
    const message = `${host.name} keeps ${path}, a former disk of ${vm}`;
    if (!file) return [];
    if (users.has(path)) return say.ok(`${message}, which ${users.get(path)} uses`);
    if (stamp !== undefined && stamp !== stampOf(file))
      return say.warning(`${message}, which has been written to since`, 'Find out what has used it.');
    return say.warning(message, 'Delete it when you no longer want it.');
  });
}

function mobility({ vm }: Described, { cluster }: Description): Finding[] {
  if (vm.state !== 'running' || cluster.hosts.length < 2) return [];
  if (vm.migratable === false) {
    const onDisk = vm.pinnedBy!.startsWith('a local disk');
    const fix = onDisk
      ? 'If the disk is shared, list its directory under sharedStorage. Otherwise set "unmovable: copyStorage", or stop the VM for maintenance.'
      : 'Remove the cause, or stop the VM for maintenance.';
    return [
      reporter(onDisk ? 'storage' : 'migration', { vm: vm.name, host: vm.host }).warning(
        `${vm.name} cannot migrate because of ${vm.pinnedBy}`,
        fix,
      ),
    ];
  }
  return (['cpuFeatures', 'networks'] as const).flatMap((need) => {
    const lacking = cluster.hosts.filter(
      (host) => host.state === 'online' && vm[need]?.some((name) => !host[need]?.includes(name)),
    );
    if (lacking.length === 0) return [];
    const missing = vm[need]!.filter((name) => !lacking[0][need]?.includes(name));
    const others = lacking.length > 1 ? `, nor to ${lacking.length - 1} more` : '';
    const fix = fixForLacking(missing[0]);
    return [
      reporter('migration', { vm: vm.name }).warning(
        `${vm.name} cannot go to ${lacking[0].name}, which lacks ${missing.slice(0, 5).join(', ')}${others}`,
        fix,
      ),
    ];
  });
}

/** A declaration is believed, so a disk that is missing under one is worth an error. One disk stands for its directory. */
async function declaredStorage(site: Site, host: HostClient, { vms }: Description): Promise<Finding[]> {
  const disks = vms.flatMap(({ main }) => disksOf(site, main, false));
  const expected = disks.filter(
    (owned) => owned.disk.kind === 'file' && owned.owner !== host && site.sharing.hostsWith(owned).includes(host.name),
  );
  const samples = [...new Map(expected.map(({ disk }) => [posix.dirname(disk.path), disk.path])).values()].slice(0, 50);
  if (samples.length === 0) return [];
  const say = reporter('storage', { host: host.name });
  const files = await attempt(host.ask('statFiles', samples, true));
  const missing = files instanceof Error ? samples : samples.filter((path) => !files.has(path));
  if (missing.length === 0) return [say.ok(`${host.name} sees the shared storage`)];
  return missing.map((path) =>
    say.error(
      `${host.name} does not see ${path}, which should be shared`,
      'Mount the storage there, or correct sharedStorage.',
    ),
  );
}

export async function diagnose(site: Site, description: Description, signal?: AbortSignal): Promise<Finding[]> {
  const hosts = answeringHosts(site, description.survey);
  const findings = [...site.inventory.hosts.values()].map((host) => connection(host, description, hosts));
  for (const check of [declaredStorage, formerDisks, images]) {
    findings.push(...(await Promise.all(hosts.map((host) => check(site, host, description)))).flat());
  }
  if (site.sharing.overLimit) {
    const message = `hosts times disk directories exceed ${MAX_COMPARISONS}, so shared storage is not detected`;
    findings.push(reporter('storage').warning(message, 'List the shared directories under sharedStorage.'));
  }
  if (hosts.length > 1 && !signal?.aborted) {
    findings.push(...(await Promise.all(hosts.map((to, index) => migration(site, hosts.at(index - 1)!, to)))));
  }
  const ofVms = description.vms.flatMap((each) => [
    ...definitions(site, description, each),
    ...mobility(each, description),
  ]);
  const allWell = !ofVms.some(({ check }) => check === 'definitions' || check === 'autostart');
  return [...findings, ...ofVms, ...(allWell ? [reporter('definitions').ok('no VM is defined twice')] : [])];
}

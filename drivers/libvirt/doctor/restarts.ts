// What would keep a VM from booting on another host, once its own is lost.
import type { Cluster, Finding, Host } from '../../../src/plugin/backend/index.ts';
import { describe, type Described, type Description, homeOf, localDisksOf } from '../monitor/describe.ts';
import { afterPowerLoss } from '../monitor/inventory.ts';
import { autostarts } from '../monitor/vm-status.ts';
import type { Site } from '../site.ts';
import { fixForLacking, reporter } from './reporter.ts';

type Obstacle = readonly [cause: string, fix: string];

function ties(site: Site, { main }: Described): Obstacle[] {
  const found = localDisksOf(site, main, true).map(({ target, path, replaceable }): Obstacle => {
    if (replaceable) return [`its CD-ROM image ${path} is local`, 'Eject it, or copy it to that path on every host.'];
    const what = target === 'nvram' ? "the file of its firmware's variables" : 'its disk';
    return [`${what} ${path} is local`, 'Move it to shared storage. If it is there, list it under sharedStorage.'];
  });
  if (main.boundBy) found.push([`it is tied there by ${main.boundBy}`, 'Remove the cause, or do not protect the VM.']);
  if (main.hiddenState) {
    const fix = main.emulatesTpm
      ? 'Remove the TPM, or do not protect the VM.'
      : 'Give it an <nvram> file on shared storage.';
    found.push([`only that host has ${main.hiddenState}`, fix]);
  }
  return found;
}

function lacks({ vm }: Described, others: readonly Host[]): Obstacle[] {
  const missingOn = (host: Host) =>
    (['cpuFeatures', 'networks', 'storage'] as const).flatMap((kind) =>
      (vm[kind] ?? []).filter((need) => !host[kind]?.includes(need)),
    );
  const [nearest] = others.toSorted((a, b) => missingOn(a).length - missingOn(b).length);
  if (!nearest) return [['no other host is online', 'Add a host, or bring one back.']];
  const missing = missingOn(nearest);
  if (missing.length === 0) return [];
  const fix = vm.storage?.includes(missing[0])
    ? 'Give another host all of its storage, with pools of the same names and paths.'
    : fixForLacking(missing[0]);
  return [[`no other host has all that it needs, and ${nearest.name} lacks ${missing.slice(0, 5).join(', ')}`, fix]];
}

function findingsFor(site: Site, described: Described, { hosts }: Cluster): Finding[] {
  const { name } = described.vm;
  const home = homeOf(site, described.main).name;
  const others = hosts.filter((host) => host.name !== home && host.state === 'online');
  const tied = ties(site, described);
  const say = reporter('restart', { vm: name, host: home });
  const findings = [
    ...(tied.length > 0 ? tied : lacks(described, others)).map(([cause, fix]) =>
      say.error(`${name} could not restart if ${home} were lost: ${cause}`, fix),
    ),
    ...described.copies
      .filter(autostarts)
      .map(({ host }) =>
        reporter('restart', { vm: name, host: host.name }).warning(
          `${name} autostarts on ${host.name}, so it is not restarted elsewhere while that host is off`,
          'Run the controller, which takes over the autostart of the VMs that it protects.',
        ),
      ),
  ];
  return findings.length > 0 ? findings : [say.ok(`${name} could restart on another host`)];
}

/** The VMs are described as they would be after a power failure, so that this agrees with a real restart. */
export function diagnoseRestarts(site: Site, { survey }: Description, names: readonly string[]): Finding[] {
  const wanted = new Set(names);
  const stopped = [...survey.vms].map(
    ([uuid, copies]) => [uuid, wanted.has(copies[0].name) ? copies.map(afterPowerLoss) : copies] as const,
  );
  const { vms, cluster } = describe(site, { ...survey, vms: new Map(stopped) });
  return vms.filter(({ vm }) => wanted.has(vm.name)).flatMap((each) => findingsFor(site, each, cluster));
}

import { deadline, type Finding, findingsOf, localStorageOf, type Script, sh } from '../../src/plugin/backend/index.ts';
import type { Dom0, Pool, Sighting } from './hosts.ts';
import type { Survey } from './survey.ts';

const CONNECTION_FIX = 'Check that `ssh HOST xl info` works without a prompt. As another user than root, set ssh.sudo.';
/** Beyond this, each host tries only the next ones, since all pairs would be thousands of logins. */
const MOST_PEERS = 4;
const PROBE_MS = 60_000;

export async function diagnose(pool: Pool, signal?: AbortSignal): Promise<Finding[]> {
  const seen = await pool.look(signal, [...pool.hosts.keys()]);
  const hosts = [...seen.surveys.keys()].map((name) => pool.hosts.get(name)!);
  const probed = await Promise.all(
    hosts.map(async (host, index) => {
      const peers = [...hosts.slice(index + 1), ...hosts.slice(0, index)].slice(0, MOST_PEERS);
      return [...hostFindings(host.name, seen.surveys.get(host.name)!), ...(await probe(pool, host, peers, signal))];
    }),
  );
  return [...findingsOf(seen.cluster, 'connection', CONNECTION_FIX), ...probed.flat(), ...vmFindings(seen)];
}

async function probe({ options }: Pool, host: Dom0, peers: readonly Dom0[], signal?: AbortSignal): Promise<Finding[]> {
  const { name, layout } = host;
  const findings: Finding[] = [];
  async function check(kind: Finding['check'], script: Script, what: string, fix: string): Promise<void> {
    const result = await host.shell(script, { signal: deadline(PROBE_MS, signal) });
    const finding = { check: kind, host: name };
    findings.push(
      result.ok
        ? { ...finding, severity: 'ok', message: `${name} can ${what}` }
        : { ...finding, severity: 'error', message: `${name} cannot ${what}: ${result.message}`, fix },
    );
  }
  const writable = (directory: string): Script =>
    sh`cd ${directory} && [ -w . ] || { echo it is missing or read-only >&2; exit 1; }`;
  await check(
    'connection',
    sh`type flock setsid timeout >&2`,
    'run flock, setsid and timeout',
    'Install util-linux and coreutils.',
  );
  await check(
    'images',
    sh`at=${layout.images}; until [ -e "$at" ]; do at=$(dirname "$at"); done; [ -d "$at" ] && [ -w "$at" ] || { echo "$at is read-only" >&2; exit 1; }`,
    `keep images in ${layout.images}`,
    'Set imageDirectory to a place that can be written.',
  );
  for (const [store, directory] of layout.stores)
    await check('images', writable(directory), `write to the store ${store}`, `Mount ${directory} on ${name}.`);
  for (const { path, hosts } of options.sharedStorage ?? []) {
    if (path.startsWith('/') && (hosts?.includes(name) ?? true))
      await check('storage', sh`ls -d ${path}`, `reach ${path}`, `Mount it, or list the hosts that share it.`);
  }
  for (const peer of peers) {
    const fix = `Let root on ${name} run \`ssh ${peer.sshFromPeer.at(-1)} xl info\` without a prompt, or set the migrationAddress of ${peer.name}.`;
    await check('migration', sh`${peer.sshFromPeer} xl info`, `run xl on ${peer.name}`, fix);
  }
  return findings;
}

function hostFindings(host: string, { unreadable, domains, info, foreignImages }: Survey): Finding[] {
  const warning = (check: Finding['check'], message: string, fix: string): Finding => ({
    severity: 'warning',
    check,
    host,
    message,
    fix,
  });
  const dom0MiB = domains.find(({ id }) => id === 0)!.memoryMiB;
  return [
    ...unreadable.map((path) =>
      warning(
        'definitions',
        `${path} on ${host} cannot be read, and is ignored`,
        `For a configuration file, \`xl create -n\` on it says why.`,
      ),
    ),
    ...foreignImages.map((path) =>
      warning('images', `xendomains will restore ${path} when ${host} boots`, 'Restore it or remove it.'),
    ),
    ...(dom0MiB > 0.8 * info.memoryMiB
      ? [
          warning(
            'connection',
            `dom0 holds ${dom0MiB} of the ${info.memoryMiB} MiB of ${host}, and is never shrunk`,
            'Boot Xen with dom0_mem.',
          ),
        ]
      : []),
  ];
}

function vmFindings({ cluster, surveys, view }: Sighting): Finding[] {
  const findings: Finding[] = [];
  const versions = new Set([...surveys.values()].map(({ info }) => info.version.split('.', 2).join('.')));
  if (versions.size > 1) {
    findings.push({
      severity: 'warning',
      check: 'migration',
      message: `The hosts run Xen ${[...versions].join(' and ')}, and a guest cannot migrate to an older one`,
      fix: 'Upgrade the older hosts.',
    });
  }
  for (const { name: vm, state, host, storage, pinnedBy } of cluster.vms) {
    const add = (severity: Finding['severity'], check: Finding['check'], message: string, fix: string): void =>
      void findings.push({ severity, check, vm, message, fix });
    const hostsWhere = (holds: (survey: Survey) => boolean): string[] =>
      [...surveys].filter(([, survey]) => holds(survey)).map(([name]) => name);
    const boots = hostsWhere(({ autostart }) => autostart.some(({ config }) => config.name === vm));
    if (
      boots.length > 1 ||
      (boots.length === 1 && (state === 'sleeping' || (state === 'running' && boots[0] !== host)))
    ) {
      add(
        'error',
        'autostart',
        `${vm} is ${state}${host ? ` on ${host}` : ''}, and would also boot with ${boots.join(' and ')}`,
        'Remove it from the autostart directory of every host that it does not run on.',
      );
    }
    if (view.differing.has(vm))
      add('warning', 'definitions', `The configuration files of ${vm} differ`, 'Keep one, or make them the same.');
    if (state !== 'running') continue;
    if (pinnedBy)
      add('warning', 'migration', `${vm} is pinned to ${host} by ${pinnedBy}`, 'To drain its host, use --shut-down.');
    else if (surveys.size > 1 && storage?.includes(localStorageOf(host!))) {
      add(
        'warning',
        'storage',
        `${vm} has a disk that is not known to be shared, so it cannot leave ${host}`,
        'If the hosts share it, list its directory under xen.sharedStorage.',
      );
    }
  }
  return findings;
}

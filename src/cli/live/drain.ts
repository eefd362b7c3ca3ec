import { quote } from '../../plugin/backend/shell/quote.ts';
import { CommandFailure, EXIT } from '../exit.ts';
import { drainThroughController } from '../service/drain.ts';
import { checkNames, Evacuation } from './evacuation.ts';
import type { DrainFlags } from './options.ts';
import { print } from './report.ts';
import { Session } from './session.ts';
import { rebootVerdict } from './verdict.ts';

export async function drain(flags: DrainFlags & { hosts: string[]; state?: string }): Promise<void> {
  const hosts = [...new Set(flags.hosts)];
  const rules = await drainThroughController(hosts, flags);
  if (rules === 'done') return;
  return Session.run('drain', flags, async (session) => {
    session.controllerRules = rules;
    checkNames(await session.observe(), hosts, flags);
    const evacuation = new Evacuation(hosts, flags);
    try {
      await empty(session, hosts, evacuation, flags);
    } finally {
      if (!flags['dry-run']) await remindOfShutDown(session, evacuation);
    }
  });
}

/** Returns only if the hosts are safe to reboot, or in a dry run, could be emptied. */
export async function empty(
  session: Session,
  hosts: readonly string[],
  evacuation: Evacuation,
  flags: DrainFlags,
): Promise<void> {
  const shortfall = await session.reach(evacuation);
  const { staying } = evacuation;
  const incomplete = (): CommandFailure =>
    new CommandFailure(
      `the drain is incomplete: ${[...staying.keys()].join(', ')} cannot leave.`,
      evacuation.leavesFrozen ? EXIT.failed : EXIT.impossible,
    );
  if (flags['dry-run']) {
    print('This was a dry run: nothing was changed.');
    if (shortfall || staying.size > 0) throw shortfall ?? incomplete();
    return;
  }

  const cluster = await session.observe();
  const unsafe: string[] = [];
  for (const host of hosts) {
    if (cluster.hosts.some(({ name, state }) => name === host && state === 'offline')) {
      print(`${host} is powered off.`);
      continue;
    }
    const contents = await session.backend.contents(host);
    const verdict = rebootVerdict(host, contents, cluster, { keepImages: flags['keep-images'], reasons: staying });
    print(...verdict.lines);
    if (!verdict.safe) unsafe.push(host);
  }
  if (unsafe.length === 0) return;
  throw shortfall ?? (staying.size > 0 ? incomplete() : new CommandFailure(`do not reboot ${unsafe.join(', ')} yet.`));
}

export async function remindOfShutDown(session: Session, { shutDown }: Evacuation): Promise<void> {
  if (shutDown.size === 0) return;
  const { vms } = await session.backend.monitor.observe();
  const word = (text: string): string => (/^[\w.@-]+$/.test(text) ? text : quote(text));
  const starts = vms
    .filter(({ name, state }) => state === 'waiting' && shutDown.has(name))
    .map(({ name }) => `--start ${word(`${name}@${shutDown.get(name)}`)}`);
  if (starts.length > 0)
    print(`Afterwards, with the same hosts or configuration, run: vmshift apply ${starts.join(' ')}`);
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { compileCommand } from '../../../plugin/backend/shell/command.ts';
import { Script } from '../../../plugin/backend/shell/quote.ts';
import { realClock, sleep } from '../../../controller/clock.ts';
import { InputError } from '../../../core/input-error.ts';
import { unknown } from '../../../rules/input/fault.ts';
import { CommandFailure } from '../../exit.ts';
import { counted } from '../../terminal.ts';
import { Maintenance } from './drain.ts';
import { bringOwnHome, refillEmpty } from './homecoming.ts';
import type { DrainFlags } from './options.ts';
import { note, print } from './report.ts';
import { Session } from './session.ts';

type RollFlags = DrainFlags & {
  hosts?: string[];
  exec: string;
  settle: number;
  wait: number;
  'bring-back': 'if-empty' | 'always' | 'never';
};

const POLL_MS = 1000;

export async function roll(flags: RollFlags): Promise<void> {
  const command = compileCommand('--exec', flags.exec, ['host']);
  if (flags.settle >= flags.wait) throw new InputError('--wait must be longer than --settle.');
  await Session.run('roll', flags, async (session) => {
    const cluster = await session.observe();
    const powered = cluster.hosts.filter(({ state }) => state !== 'offline').map(({ name }) => name);
    const hosts = flags.hosts?.length ? [...new Set(flags.hosts)] : powered;
    const known = new Set(cluster.hosts.map(({ name }) => name));
    const odd = hosts.find((host) => !known.has(host));
    if (odd !== undefined) throw new InputError(unknown('host', odd, known));
    const absent = cluster.hosts.find(({ name, state }) => hosts.includes(name) && state !== 'online');
    if (absent)
      throw new CommandFailure(
        `nothing was changed: ${absent.name} is ${absent.state}. Name the hosts to roll without it.`,
      );
    const scripts = hosts.map((host) => {
      const script = command({ host });
      if (script instanceof Script) return script;
      throw new InputError(script.message);
    });

    const bringsAll = flags['bring-back'] === 'always';
    for (const [index, host] of hosts.entries()) {
      print(`Host ${index + 1} of ${hosts.length}: ${host}`);
      const maintenance = new Maintenance(session, [host], flags);
      let isInService: boolean;
      try {
        // A VM that is to come straight back makes two moves wherever it goes.
        await maintenance.empty(bringsAll ? undefined : powered.filter((name) => !hosts.includes(name, index)));
        if (flags['dry-run']) continue;
        await session.confirm(`Run \`${flags.exec}\` for ${host}?`);
        // The question may have stood for long, and the command is likely to end whatever runs there.
        if (!flags.yes && (await maintenance.inspect(host)).contents?.running.length !== 0) {
          throw new CommandFailure(`${host} is no longer known to be empty, so the command was not run.`);
        }
        await maintenance.noteStep('its command is running');
        await run(scripts[index], host, session);
        await maintenance.noteStep('it is awaited back');
        await awaitReturn(host, flags, session, maintenance);
        isInService = await maintenance.giveBack();
        const start = isInService ? [...maintenance.shutDown.keys()].map((vm) => ({ vm, host })) : [];
        const shortfall = start.length > 0 && (await session.reach({ start })).shortfall;
        if (shortfall) throw shortfall;
        if (isInService && bringsAll) await bringOwnHome(session, host, cluster, flags);
      } catch (error) {
        await maintenance.conclude();
        print(
          `The roll stopped at ${host}. Done: ${hosts.slice(0, index).join(' ') || 'none'}. Left: ${hosts.slice(index).join(' ')}.`,
        );
        throw error;
      }
      if (!isInService) await maintenance.conclude();
      print(`${host} is back${isInService ? ' in service' : ', and stays in maintenance as it was before'}.`, '');
    }
    if (flags['dry-run']) return;
    try {
      if (flags['bring-back'] === 'if-empty') await refillEmpty(session, hosts, cluster, flags);
    } catch (error) {
      // Leaving a host empty is the operator's to choose, and the roll is done either way.
      if (!session.isCalledOff || session.signal.aborted) throw error;
    } finally {
      print(`Rolled ${counted(hosts.length, 'host')}.`);
    }
  });
}

/** In a session of its own, the command is spared the first Ctrl-C: an upgrade that is cut short leaves a broken host. */
async function run(script: Script, host: string, session: Session): Promise<void> {
  const child = spawn('sh', ['-c', script.text], {
    stdio: ['ignore', 2, 2],
    detached: true,
    env: { ...process.env, VMSHIFT_HOST: host },
  });
  const end = (): void => void process.kill(-child.pid!, 'SIGTERM');
  session.cancelled.addEventListener('abort', end);
  const [status, signal] = (await once(child, 'exit')) as [number | null, string | null];
  session.cancelled.removeEventListener('abort', end);
  if (status !== 0)
    throw new CommandFailure(`the command ended with ${signal ?? `status ${status}`}. ${host} stays drained.`);
}

/** A host goes on answering for a while after it is told to reboot, so one answer is not enough. */
async function awaitReturn(
  host: string,
  { settle, wait }: RollFlags,
  session: Session,
  maintenance: Maintenance,
): Promise<void> {
  const clock = realClock();
  const endMs = clock.nowMs() + wait;
  let answersSinceMs: number | undefined;
  note(`Waiting for ${host} to answer for ${settle / 1000}s without a break.`);
  while (clock.nowMs() < endMs) {
    const answers = (await maintenance.inspect(host)).contents !== undefined;
    session.throwIfStopped();
    answersSinceMs = answers ? (answersSinceMs ?? clock.nowMs()) : undefined;
    if (answersSinceMs !== undefined && clock.nowMs() - answersSinceMs >= settle) {
      if ((await session.observe()).hosts.some(({ name, state }) => name === host && state === 'online')) return;
    }
    await sleep(clock, POLL_MS, session.signal);
  }
  throw new CommandFailure(`${host} is not back after ${wait / 1000}s.`);
}

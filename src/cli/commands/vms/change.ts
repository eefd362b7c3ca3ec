import { InputError } from '../../../core/input-error.ts';
import type { Command } from '../../../service/http/command-routes.ts';
import type { HostDetailView } from '../../../service/views/schemas.ts';
import { CommandFailure } from '../../exit.ts';
import { startOf } from '../live/apply.ts';
import { bringHome } from '../live/homecoming.ts';
import type { ActingFlags } from '../live/options.ts';
import { note, print } from '../live/report.ts';
import { Session } from '../live/session.ts';
import { at } from '../service/client.ts';
import { placeLine } from './look.ts';

const DRY_RUN = 'This was a dry run: nothing was changed.';

/** Ends with where the VMs are, as the hosts now tell. */
async function change(session: Session, flags: ActingFlags, command: Command, names: readonly string[]): Promise<void> {
  const { shortfall, hasActions } = await session.reach(command);
  if (shortfall) throw shortfall;
  if (flags['dry-run'] && hasActions) return print(DRY_RUN);
  const { vms } = await session.observe();
  print(...vms.filter(({ name }) => names.includes(name)).map(placeLine));
}

export function migrate(
  flags: ActingFlags & { vm: string; host?: string; 'allow-cpu-overload'?: boolean },
): Promise<void> {
  const { vm, host, 'allow-cpu-overload': allowCpuOverload } = flags;
  return Session.run('migrate', flags, async (session) => {
    const from = (await session.observe()).vms.find(({ name }) => name === vm)?.host;
    await change(session, flags, { migrate: { vm, host, from, allowCpuOverload } }, [vm]);
  });
}

export function start(flags: ActingFlags & { vms: string[] }): Promise<void> {
  return Session.run('start', flags, async (session) => {
    const cluster = await session.observe();
    const starts = flags.vms.map((text) => startOf(text, cluster));
    const names = starts.map(({ vm }) => vm);
    await change(session, flags, { start: starts }, names);
  });
}

export function stop(flags: ActingFlags & { vms: string[] }): Promise<void> {
  return Session.run('stop', flags, async (session) => {
    for (const { name, state } of (await session.observe()).vms)
      if (state === 'sleeping' && flags.vms.includes(name))
        note(`${name} is suspended. Stopping it discards its saved memory.`);
    await change(session, flags, { stop: flags.vms }, flags.vms);
  });
}

export function bringBack(flags: ActingFlags & { host: string; vms?: string[] }): Promise<void> {
  const { host } = flags;
  return Session.run('bring-back', flags, async (session) => {
    await session.observe();
    const { engine, controller } = session.connection;
    const view = await engine.call<HostDetailView>('GET', at`/hosts/${host}`, { isSlow: true });
    if (view.maintenance) throw new CommandFailure(`${host} is in maintenance. Run "vmshift return" for it first.`);
    if (view.state === 'unreachable') throw new CommandFailure(`nothing was changed: ${host} is unreachable.`);
    if (!flags.vms?.length && controller?.client !== engine)
      throw new InputError('Name the VMs: only a controller that acts knows which left the host.');
    const vms = flags.vms?.length ? flags.vms : view.evacuees;
    if (vms.length === 0) return print(`No VM that left ${host} in its last maintenance runs elsewhere.`);
    const away = await bringHome(session, host, vms, flags);
    if (flags['dry-run']) print(DRY_RUN);
    else if (away.length > 0) throw new CommandFailure(`not back on ${host}: ${away.join(', ')}.`);
    else print(`The VMs are back on ${host}.`);
  });
}

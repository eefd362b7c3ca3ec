import type { Cluster } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import { readSource } from '../../formats/source.ts';
import { plan } from '../../planner/plan.ts';
import { unknown } from '../../rules/fault.ts';
import type { Goal } from '../../rules/goal.ts';
import type { ActingFlags } from './options.ts';
import { planMaintenance } from './overload.ts';
import { note, print } from './report.ts';
import { Session } from './session.ts';
import { checkWishes, parseWishes, taskOf } from './wishes.ts';

export async function apply(flags: ActingFlags & { file?: string; start?: string[] }): Promise<void> {
  const { file, start = [] } = flags;
  if (file === undefined && start.length === 0) throw new InputError('Name a file to apply, or a VM to --start.');
  const source = file === undefined ? { name: '--start', text: '{}' } : await readSource(file);
  const wishes = parseWishes(source);
  await Session.run('apply', flags, async (session) => {
    const first = await session.observe();
    checkWishes(source, wishes, first).forEach(note);
    const starts = goalOfStarts(start, first);
    const shortfall = await session.reach({
      task(live) {
        const { cluster, goal } = taskOf(wishes, live);
        return {
          cluster,
          goal: { ...goal, vms: { ...goal.vms, ...starts.vms }, rules: [...goal.rules!, ...starts.rules] },
        };
      },
      // Only a file speaks for the whole cluster, and so for its overloaded hosts.
      search: file === undefined ? (cluster, goal, options) => planMaintenance(cluster, goal, options, true) : plan,
    });
    if (shortfall) throw shortfall;
    print(flags['dry-run'] ? 'This was a dry run: nothing was changed.' : 'Done.');
  });
}

function goalOfStarts(starts: readonly string[], { vms, hosts }: Cluster): Required<Pick<Goal, 'vms' | 'rules'>> {
  const [vmNames, hostNames] = [vms, hosts].map((items) => new Set(items.map(({ name }) => name)));
  const wishes = starts.map((text) => {
    const at = vmNames.has(text) ? -1 : text.lastIndexOf('@');
    const [vm, host] = at < 0 ? [text] : [text.slice(0, at), text.slice(at + 1)];
    if (!vmNames.has(vm)) throw new InputError(`--start: ${unknown('VM', vm, vmNames)}`);
    if (host !== undefined && !hostNames.has(host))
      throw new InputError(`--start: ${unknown('host', host, hostNames)}`);
    return { vm, host };
  });
  return {
    vms: Object.fromEntries(wishes.map(({ vm }) => [vm, 'running'])),
    rules: wishes.flatMap(({ vm, host }) => (host === undefined ? [] : [{ fence: { vms: [vm], hosts: [host] } }])),
  };
}

import type { Cluster } from '../../../core/cluster.ts';
import { readSource } from '../../../formats/source.ts';
import { checkWishes, parseWishes } from '../../../service/wishes.ts';
import type { ActingFlags } from './options.ts';
import { note, print } from './report.ts';
import { Session } from './session.ts';

export async function apply(flags: ActingFlags & { file?: string; start?: string[] }): Promise<void> {
  const { file, start = [] } = flags;
  const source = file === undefined ? undefined : await readSource(file);
  const parsed = source && (await parseWishes(source));
  await Session.run('apply', flags, async (session) => {
    const cluster = await session.observe();
    // Here a fault can be given its line.
    if (parsed) checkWishes(source, parsed.wishes, cluster).forEach(note);
    // With nothing asked for, the goal is the cluster's own rules.
    const wishes = (parsed?.written ?? (start.length === 0 ? {} : undefined)) as Record<string, unknown> | undefined;
    const { shortfall } = await session.reach({ wishes, start: start.map((text) => startOf(text, cluster)) });
    if (shortfall) throw shortfall;
    print(flags['dry-run'] ? 'This was a dry run: nothing was changed.' : 'Done.');
  });
}

/** A VM's own name may have an `@`. */
export function startOf(text: string, { vms }: Cluster): { vm: string; host?: string } {
  const at = vms.some(({ name }) => name === text) ? -1 : text.lastIndexOf('@');
  return at < 0 ? { vm: text } : { vm: text.slice(0, at), host: text.slice(at + 1) };
}

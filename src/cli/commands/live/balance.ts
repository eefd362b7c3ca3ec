import type { InferredOptionTypes } from 'yargs';
import { useRanges } from '../../../plugin/policy/use-ranges.ts';
import type { ClusterAnswer } from '../../../service/http/command-routes.ts';
import { asFlag, balanceOf } from '../plan/balance-options.ts';
import type { LIVE_BALANCE_OPTIONS } from './options.ts';
import { print } from './report.ts';
import { Session } from './session.ts';

export async function balance(flags: InferredOptionTypes<typeof LIVE_BALANCE_OPTIONS>): Promise<void> {
  await Session.run('balance', flags, async (session) => {
    const terms = { ...balanceOf(flags) };
    const cluster = await session.observe();
    const { rules } = await session.engine.call<ClusterAnswer>('GET', '/cluster', { isSlow: true });
    const ranges = asFlag('--weights', () => useRanges(cluster, rules, terms.weights));
    const widest = 100 * Math.max(...ranges.map(({ lowest, highest }) => highest - lowest));
    if (widest <= flags.tolerance + 1e-9)
      return print(`The hosts are even already: they differ by ${Number(widest.toFixed(1))} points at most.`);

    let moved = 0;
    const { shortfall, hasActions } = await session.reach(
      { balance: terms },
      {
        // The limit is on the whole command, which plans again after a failure.
        onEnded({ actions }) {
          const done = actions.filter(({ kind, status }) => kind === 'migrate' && status === 'done').length;
          moved += done;
          if (terms.maxMoves !== undefined) terms.maxMoves -= done;
        },
      },
    );
    if (shortfall) throw shortfall;
    if (!hasActions && moved === 0) return print('No move was found that leaves the hosts more even.');
    print(flags['dry-run'] ? 'This was a dry run: nothing was changed.' : 'Done.');
  });
}

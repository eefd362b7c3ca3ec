import { timeOf } from '../../controller/clock.ts';
import { describeStep, placesOf } from '../../controller/dispatch/operations.ts';
import type { Engine } from '../../controller/engine.ts';
import type { NoticeView } from './schemas.ts';

/** Newest first. A host's history has the actions that touched it too. */
export function historyOf({ context, table }: Engine, host?: string): NoticeView[] {
  const notices = context.history
    .all()
    .filter((notice) => host === undefined || notice.host === host)
    .map(({ atMs, ...notice }) => ({ at: timeOf(atMs), ...notice }));
  if (host === undefined) return notices;
  const actions = table.history.all().flatMap(({ id, actions: all }) =>
    all.flatMap((action): NoticeView[] => {
      const { kind, status, startedAt, endedAt } = action;
      if (startedAt === undefined || endedAt === undefined || !placesOf(action).includes(host)) return [];
      const ending = status === 'done' ? '' : ` (${status}: ${action.message})`;
      return [{ at: endedAt, kind, message: describeStep(action) + ending, plan: id }];
    }),
  );
  return [...notices, ...actions].sort((a, b) => b.at.localeCompare(a.at));
}

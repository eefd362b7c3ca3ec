import { once } from 'node:events';
import { realClock } from '../../src/controller/clock.ts';
import { NO_LOG } from '../../src/controller/context.ts';
import { Engine } from '../../src/controller/engine.ts';
import { State } from '../../src/controller/state/state.ts';
import { plan as planner } from '../../src/index.ts';

export const BARE_SETUP = {
  loop: {},
  mode: 'auto',
  rules: [],
  templates: new Map(),
  limits: { jobs: 0, vmsPerJob: 0, history: 100 },
  timeLimitMs: 1000,
  planLifetimeMs: 900_000,
} as const;

/** Has an engine with no policy carry out one plan on a driver and a monitor. */
export async function execute(
  { actions, barriers, joins }: any,
  { driver, monitor, clock = realClock(), signal, deadlineMs, onOperation, writer, rules = [] }: any,
) {
  const state = new State(writer);
  const setup = { ...BARE_SETUP, rules, backend: { driver, monitor } } as any;
  const engine = new Engine({ state, clock, planner, log: NO_LOG, holder: 'a test', setup });
  const { events } = engine.context;
  const over = new AbortController();
  const running = engine.run(signal ? AbortSignal.any([over.signal, signal]) : over.signal);
  await once(events, 'observation');
  if (onOperation) events.on('operation', ({ action }) => onOperation(action));
  const ended = once(events, 'planEnded');
  const live = engine.approval.submit({ draft: { origin: 'command', actions, barriers, joins, deadlineMs } }, 'a test');
  await ended;
  over.abort();
  await running;
  return {
    status: live.record.state,
    message: live.record.message,
    results: live.rows.map(({ action, endedAtMs, permanent }) => ({
      action,
      permanent,
      status: action.status,
      message: action.message,
      endedAtMs,
    })),
    leftPaused: [...state.table('paused').keys()],
    cluster: engine.observer.latest!.cluster,
  };
}

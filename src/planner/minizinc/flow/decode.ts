// The meaning of the solutions of models/flow.mzn.
import type { Arrival, Departure, Network } from './network.ts';

/** One VM's leaving or arriving. */
export interface Event<Group> {
  readonly group: Group;
  readonly host: number;
  readonly start: number;
  readonly seconds: number;
  readonly migrates: boolean;
}

export interface Flow {
  /** No plan with these actions costs less. */
  readonly cost: number;
  /** Those of one group are in order of time. */
  readonly leaving: readonly Event<Departure>[];
  readonly arriving: readonly Event<Arrival>[];
  /** The host of each gathering. */
  readonly homes: readonly number[];
}

type Counts = readonly (readonly number[])[];

export function decodeFlow({ departures, arrivals }: Network, periods: readonly number[], output: unknown): Flow {
  const { cost, leaving, arriving, is_home } = output as {
    cost: number;
    leaving: Counts;
    arriving: Counts;
    is_home: Counts;
  };
  const eventsOf = <Group extends Departure | Arrival>(groups: readonly Group[], counts: Counts): Event<Group>[] =>
    groups.flatMap((group, index) => {
      const { host, seconds } = group;
      const migrates = !('way' in group) || group.way === 'Migration';
      return counts[index].flatMap((count, period) =>
        Array.from({ length: count }, () => ({ group, host, start: periods[period], seconds, migrates })),
      );
    });
  return {
    cost,
    leaving: eventsOf(departures.flat(), leaving),
    arriving: eventsOf(arrivals.flat(), arriving),
    homes: is_home.map((hosts) => hosts.indexOf(1)),
  };
}

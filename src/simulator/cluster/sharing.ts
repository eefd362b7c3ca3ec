import { getOrCreate } from '../../core/collections.ts';

/** A link or a disk. */
export interface Channel {
  readonly bandwidthMbps: number;
}

/** What one copy, or one family of VMs, sends over each channel at its full pace, in Mbit/s. */
export type Usage = ReadonlyMap<Channel, number>;

/** Rounding must not slow what fits exactly. */
const TOLERANCE = 1e-9;

/**
 * The pace of each user, up to 1. Each claims what it could use if it were alone. The fullest channel slows all of its
 * users in proportion, which leaves more of their other channels to the rest, and so on.
 */
export function pacesOf(usages: readonly Usage[]): number[] {
  const paces = usages.map((usage) => {
    let alone = 1;
    for (const [{ bandwidthMbps }, mbps] of usage) alone = Math.min(alone, bandwidthMbps / mbps);
    return alone > 1 - TOLERANCE ? 1 : alone;
  });
  const tallies = new Map<Channel, { left: number; claimed: number; readonly users: Set<number> }>();
  usages.forEach((usage, user) => {
    for (const [channel, mbps] of usage) {
      const tally = getOrCreate(tallies, channel, () => ({
        left: channel.bandwidthMbps,
        claimed: 0,
        users: new Set<number>(),
      }));
      tally.claimed += paces[user] * mbps;
      tally.users.add(user);
    }
  });
  for (;;) {
    let share = 1 - TOLERANCE;
    let slowed: Set<number> | undefined;
    for (const { left, claimed, users } of tallies.values()) {
      if (users.size > 0 && left < share * claimed) [share, slowed] = [left / claimed, users];
    }
    if (!slowed) return paces;
    for (const user of slowed) {
      for (const [channel, mbps] of usages[user]) {
        const tally = tallies.get(channel)!;
        tally.claimed -= paces[user] * mbps;
        tally.left -= share * paces[user] * mbps;
        tally.users.delete(user);
      }
      paces[user] *= share;
    }
  }
}

/** How many of the vacancies can be filled while a test of the whole cluster, such as N+1, still passes. */
import { range, sumOf } from '../../core/collections.ts';

/** Up to so many hosts, each is also asked whether it can take one more. */
const MOST_HOSTS_TO_TOP_UP = 32;

/** How many newcomers each host has. */
type Counts = number[];

/**
 * Two orders in which to fill the vacancies, as lists of hosts. Filling evenly leaves little to restart when a host is
 * lost. Filling the fullest hosts first leaves room in one piece, which a large VM needs.
 */
function ordersOf(vacancies: Counts): number[][] {
  const hosts = range(vacancies.length).sort((a, b) => vacancies[a] - vacancies[b]);
  const slots = hosts.flatMap((host) => range(vacancies[host]).map((used) => ({ host, left: vacancies[host] - used })));
  return [slots.toSorted((a, b) => b.left - a.left), slots].map((order) => order.map(({ host }) => host));
}

function longestPrefix(order: readonly number[], hostCount: number, passes: (counts: Counts) => boolean): Counts {
  const countsOf = (length: number): Counts => {
    const counts = range(hostCount).fill(0);
    for (const host of order.slice(0, length)) counts[host]++;
    return counts;
  };
  let [enough, tooMany] = [0, order.length + 1];
  while (tooMany - enough > 1) {
    const middle = (enough + tooMany) >> 1;
    if (passes(countsOf(middle))) enough = middle;
    else tooMany = middle;
  }
  return countsOf(enough);
}

/** The most that were seen to pass. Another arrangement may hold a few more. */
export function mostThatPass(vacancies: Counts, passes: (counts: Counts) => boolean): Counts {
  const none = vacancies.map(() => 0);
  if (!passes(none)) return none;
  const found = ordersOf(vacancies).map((order) => {
    let counts = longestPrefix(order, vacancies.length, passes);
    for (const host of vacancies.length <= MOST_HOSTS_TO_TOP_UP ? vacancies.keys() : []) {
      const withOneMore = (): Counts => counts.with(host, counts[host] + 1);
      while (counts[host] < vacancies[host] && passes(withOneMore())) counts = withOneMore();
    }
    return counts;
  });
  return found.reduce((best, counts) => (sumOf(counts, Number) > sumOf(best, Number) ? counts : best));
}

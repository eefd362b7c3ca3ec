// What each soft rule counts as a breach, as the manual states it. It shares no code with the product.

/** A running VM as it ends. `from` is where it ran before, if it did. */
export type Ended = { name: string; host: string; from?: string; amounts: Record<string, number> };

const sum = (items, value) => items.reduce((total, item) => total + Number(value(item)), 0);
const over = (amount, most) => Math.max(0, Math.ceil(amount - most));

/** `hosts` have their `labels` and `cores`. Rules list their members by name, and choose groups by a label. */
export function plainBreaches(rule, ended: Ended[], hosts: any[]): number {
  const [[key, body]] = Object.entries<any>(rule);
  const named = (names) => ended.filter(({ name }) => [names].flat().includes(name));
  const isListed = (host) => body.hosts === undefined || [body.hosts].flat().includes(host);
  const groupOf = ({ host }: Ended) => (body.by ? hosts.find(({ name }) => name === host).labels[body.by] : host);
  const hasMoved = ({ host, from }: Ended) => host !== from;
  const pairs = (sets: Ended[][], counts: (vm: Ended) => boolean = () => true) =>
    sum(
      sets.flatMap((set, at) => set.flatMap((a) => sets.slice(at + 1).flatMap((later) => later.map((b) => [a, b])))),
      ([a, b]) => groupOf(a) === groupOf(b) && counts(a),
    );
  const strays = (vms: Ended[]) =>
    Math.min(vms.length, ...vms.filter(groupOf).map((one) => sum(vms, (other) => groupOf(other) !== groupOf(one))));
  const inside = ended.filter(({ host }) => isListed(host));
  const eachHost = (count) =>
    sum(
      hosts.filter(({ name }) => isListed(name)),
      (host) =>
        count(
          ended.filter((vm) => vm.host === host.name),
          host,
        ),
    );
  return {
    spread: () => pairs(named(body.vms).map((vm) => [vm])),
    split: () => pairs(body.sets.map(named)),
    lonely: () => pairs([named(body.vms), ended.filter((vm) => !named(body.vms).includes(vm))]),
    gather: () => strays(named(body.vms)),
    among: () => strays(named(body.vms)),
    splitAmong: () => sum(body.sets.map(named), strays) + pairs(body.sets.map(named), (vm) => Boolean(groupOf(vm))),
    ban: () => sum(named(body.vms), ({ host }) => isListed(host)),
    fence: () => sum(named(body.vms), ({ host }) => !isListed(host)),
    drain: () => inside.length,
    root: () => sum(named(body.vms), (vm) => vm.from !== undefined && hasMoved(vm)),
    quarantine: () => sum(inside, hasMoved) + sum(ended, (vm) => (vm.from && isListed(vm.from) ? hasMoved(vm) : 0)),
    maxVms: () => eachHost((guests) => over(guests.length, body.count)),
    maxVcpusPerCore: () =>
      eachHost((guests, { cores }) =>
        over(
          sum(guests, ({ amounts }) => amounts.vcpus),
          Math.floor(body.ratio * cores),
        ),
      ),
    runningCapacity: () => over(inside.length, body.count),
    resourceCapacity: () =>
      over(
        sum(inside, ({ amounts }) => amounts[body.resource]),
        parseFloat(body.amount),
      ),
  }[key]();
}

/** For each rule that can be soft, random fields for it. */
export function softCases(random, vms: string[], hosts: string[], resource: { resource: string; amount: unknown }) {
  const some = (items, count) => random.shuffled(items).slice(0, count);
  const [a, b, c, d] = random.shuffled(vms);
  const by = random.pick([undefined, 'rack']);
  return {
    spread: { vms: some(vms, 2 + random.below(4)), by },
    split: {
      sets: random.pick([
        [
          [a, b],
          [c, d],
        ],
        [[a], [b, c], [d]],
      ]),
      by,
    },
    lonely: { vms: some(vms, 1 + random.below(2)) },
    gather: { vms: some(vms, 2 + random.below(3)) },
    among: { vms: some(vms, 3), by: 'rack' },
    splitAmong: { sets: [[a, b], [c]], by: 'rack' },
    ban: { vms: some(vms, 3), hosts: some(hosts, 1) },
    fence: { vms: some(vms, 2), hosts: some(hosts, 1 + random.below(2)) },
    drain: { hosts: some(hosts, 1) },
    root: { vms: some(vms, 2) },
    quarantine: { hosts: some(hosts, 1 + random.below(2)) },
    maxVms: { hosts: random.pick([undefined, some(hosts, 2)]), count: 1 + random.below(2) },
    maxVcpusPerCore: { ratio: random.pick([0.07, 0.15, 0.5]) },
    runningCapacity: { hosts: some(hosts, 2), count: 1 + random.below(3) },
    resourceCapacity: { hosts: some(hosts, 2), ...resource },
  };
}

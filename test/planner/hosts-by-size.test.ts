import { expect, test } from 'vitest';
import { range, sumOf } from '../../src/core/collections.ts';
import { compile } from '../../src/index.ts';
import { HostsBySize } from '../../src/planner/search/hosts-by-size.ts';
import { Space } from '../../src/planner/search/space.ts';
import { host, vm } from './clusters.ts';

test('hosts and VMs that all differ do not get a list of hosts for each VM', () => {
  const hosts = range(2500).map((index) => host(`h${index}`, 1 + index));
  const vms = range(2500).map((index) => vm(`v${index}`, 1 + index, `h${index}`));
  const bySize = new HostsBySize(new Space(compile({ hosts, vms }, {})));
  const lists = vms.map((_, index) => bySize.of(index));
  expect(lists[100]).toEqual(range(2500).slice(100));
  expect(sumOf([...new Set(lists)], ({ length }) => length)).toBeLessThan(1_100_000);
  // No host that could hold a VM is left out.
  expect(lists.every((list, index) => list.filter((each) => each >= index).length === 2500 - index)).toBe(true);
});

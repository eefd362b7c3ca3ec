// Run it with `npx tsx contract.ts`.
import { test } from 'node:test';
import { type Host, ruleContract, type Vm } from 'vmshift';
import licensed from './licensed.ts';

const host = (name: string, licence: string): Host => ({
  name,
  state: 'online',
  cpu: 16,
  memoryMiB: 65_536,
  labels: { licence },
});
const vm = (name: string): Vm => ({ name, state: 'running', host: 'n1', vcpus: 4, cpu: 1, memoryMiB: 1024 });

const tests = ruleContract(licensed, {
  cluster: { hosts: [host('n1', 'ledger'), host('n2', 'ledger'), host('n3', 'none')], vms: ['a', 'b', 'web'].map(vm) },
  fields: { vms: ['a', 'b'], product: 'ledger', vcpus: 6 },
  holds: ({ vms: [a, b] }) => a.host !== 'n3' && b.host !== 'n3' && a.host !== b.host,
});
for (const { title, run } of tests) await test(title, run);

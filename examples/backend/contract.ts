// Run it with `npx tsx contract.ts`.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { backendContract } from 'vmshift/backend';
import folders from './folders.ts';

const root = mkdtempSync(join(tmpdir(), 'folders-'));
process.on('exit', () => rmSync(root, { recursive: true }));
for (const host of ['a', 'b']) mkdirSync(join(root, host));
for (const vm of ['one', 'two'])
  writeFileSync(join(root, 'a', `${vm}.json`), JSON.stringify({ state: 'waiting', vcpus: 1, memoryMiB: 512 }));

const hosts = ['a', 'b'].map((name) => ({ name, ram: 4096 }));
const backend = await folders.open({ settings: { root }, hosts, migrationMethods: {}, directory: '.' });

for (const { title, run } of backendContract(() => ({ ...backend, hosts: ['a', 'b'], vms: ['one', 'two'] })))
  await test(title, run);

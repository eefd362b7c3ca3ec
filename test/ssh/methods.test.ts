import { expect, it, onTestFinished } from 'vitest';
import { openBackend } from '../../src/config/backend.ts';
import { configOf } from '../../src/config/read.ts';
import { fileCluster } from './file-cluster.ts';

it("a choice of how to move a VM outranks the configuration until it is withdrawn, and never the host's word", async () => {
  const files = fileCluster(['a']);
  files.add('db', 'a');
  files.add('gpu', 'a', { pinnedBy: 'a GPU' });
  const { migrate: _migrate, copyStorage: _copyStorage, ...commands } = files.commands;
  const vms = [{ name: 'db', migratable: false, pinnedBy: 'its licence' }];
  const backend = await openBackend(configOf({ hosts: [{ name: 'a', local: true }], commands, ssh: files.ssh, vms }));
  onTestFinished(() => backend.close().then(files.remove));
  const pinsWith = async (method?: 'restart' | 'copyStorage') => {
    backend.chooseMigrationMethods!(new Map(method && ['db', 'gpu'].map((vm) => [vm, method])));
    return (await backend.monitor.observe()).vms.map((vm) => vm.pinnedBy ?? vm.migrationMethod);
  };
  expect(await pinsWith('restart')).toEqual(['restart', 'a GPU']);
  expect(await pinsWith('copyStorage')).toEqual(['the lack of a copyStorage command', 'a GPU']);
  expect(await pinsWith()).toEqual(['its licence', 'a GPU']);
});

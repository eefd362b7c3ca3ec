import { expect, it } from 'vitest';
import { LIBVIRT_BED, until } from '../support/libvirt-bed.ts';
import { SLOWLY, useLibvirtBed } from '../support/libvirt-harness.ts';
import { describeWith } from '../support/requires.ts';

const other = (host: string) => (host === 'h1' ? 'h2' : 'h1');

const STORIES = {
  'a migration': (vm, from) => [{ kind: 'migrate', vm, from, to: other(from) }],
  'a migration with its disk': (vm, from) => [{ kind: 'migrate', vm, from, to: other(from), method: 'copyStorage' }],
  'a suspension and a remote resumption': (vm, from) => [
    { kind: 'pause', vm, host: from },
    { kind: 'suspend', vm, from, to: from },
    { kind: 'resume', vm, from, to: other(from) },
    { kind: 'unpause', vm, host: other(from) },
  ],
};

describeWith(
  LIBVIRT_BED,
  'libvirt with its controller killed after each change in turn, or a daemon frozen for long',
  () => {
    const lab = useLibvirtBed();

    it.each(Object.keys(STORIES))('recovers from %s', { timeout: 900_000 }, async (story) => {
      const disk = story.includes('disk') ? 'local' : 'network';
      await lab.bed.addGuest('a', { autostart: true, disk });
      const site = lab.connect();
      let changes = 1;
      for (let host = 'h1'; await lab.crash({ operations: STORIES[story]('a', host), at: { changes } }); changes++) {
        await site.recoverFully();
        const vm = await site.see('a');
        host = vm.host;
        if (vm.state === 'sleeping') {
          await site.perform({ kind: 'resume', vm: 'a', from: host, to: host }, { kind: 'unpause', vm: 'a', host });
        }
        await lab.expectAtRest('a', host, { autostart: true });
        expect(['h1', 'h2'].flatMap(lab.imagesOn)).toEqual([]);
      }
      expect(changes).toBeGreaterThan(5);
    });

    it.each(['h1', 'h2'])('runs the VM once when %s freezes and the migration goes on to its end', async (host) => {
      await lab.bed.addGuest('a', { autostart: true, disk: 'network', ballastMiB: 4 });
      const site = lab.connect({ ...SLOWLY, timeoutMs: 20_000 });
      let frozen;
      const onProgress = () => (frozen ??= (lab.bed.signalDaemon(host, 'SIGSTOP'), true));
      const context = { signal: new AbortController().signal, onProgress };
      expect(await site.driver.execute({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' }, context)).toMatchObject({
        ok: false,
      });
      if (host === 'h2') await lab.bed.expectUnbroken('a');
      lab.bed.signalDaemon(host, 'SIGCONT');
      await until('it answers', async () =>
        (await site.monitor.observe()).hosts.every(({ state }) => state === 'online'),
      );
      await site.recoverFully();
      await lab.expectAtRest('a', 'h1', { autostart: true });
    });
  },
);

import { describe, expect, it } from 'vitest';
import { TransferProgress } from '../../drivers/libvirt/operations/progress.ts';
import { LIBVIRT_BED } from '../support/libvirt-bed.ts';
import { SLOWLY, useLibvirtBed } from '../support/libvirt-harness.ts';
import { describeWith } from '../support/requires.ts';

const NOTHING = {
  diskTotal: 0,
  diskRemaining: 0,
  memoryTotal: 0,
  memoryRemaining: 0,
  memorySent: 0,
  pass: 0,
  throttle: 0,
};

/** For each pass of these sizes, whether progress rose at every look after its first. */
function risesIn(sizes: number[], throttleAt = (_pass: number) => 0) {
  const progress = new TransferProgress(false);
  let sent = 0;
  return sizes.map((size, index) => {
    const values = [0.1, 0.4, 0.7].map((share) =>
      progress.add({
        ...NOTHING,
        memoryTotal: 1000,
        memoryRemaining: size * (1 - share),
        memorySent: sent + size * share,
        pass: index + 1,
        throttle: throttleAt(index),
      }),
    );
    sent += size;
    return values[0] < values[1] && values[1] < values[2] && values[2] < 1;
  });
}

describe('the progress of a migration', () => {
  it('rises while passes get smaller, or the guest is slowed further', () => {
    expect(risesIn(Array.from({ length: 40 }, (_, pass) => 1000 * 0.93 ** pass))).not.toContain(false);
    expect(risesIn(Array(20).fill(1000), (pass) => 10 * Math.floor(pass / 2))).not.toContain(false);
  });

  it('stops rising when passes stay as large', () => {
    const sizes = Array.from({ length: 200 }, (_, pass) => (pass === 0 ? 1000 : 500 + ((pass * 7) % 20)));
    expect(risesIn(sizes, () => 99).lastIndexOf(true)).toBeLessThan(6);
  });

  it('stops rising when a guest writes to its disk as fast as that is mirrored', () => {
    const progress = new TransferProgress(true);
    const values = [100, 60, 30, 30, 35, 30].map((diskRemaining, step) =>
      progress.add({ ...NOTHING, diskTotal: 100 + 40 * step, diskRemaining }),
    );
    expect(new Set(values).size).toBe(3);
  });
});

describeWith(LIBVIRT_BED, 'progress on libvirt', () => {
  const lab = useLibvirtBed();

  async function follow(site, operation, onProgress = (_fraction: number, _abort: () => void) => {}) {
    const [values, controller] = [[], new AbortController()];
    const outcome = await site.driver.execute(operation, {
      signal: controller.signal,
      onProgress: (fraction) => (values.push(fraction), onProgress(fraction, () => controller.abort())),
    });
    expect(values).toEqual([...new Set(values)].sort((a, b) => a - b));
    return { outcome, between: (from, to) => values.filter((value) => value > from && value < to).length };
  }

  it('rises through the memory that follows a disk, and through the copy that follows a save', async () => {
    await lab.bed.addGuest('a', { disk: 'local', ballastMiB: 3 });
    const site = lab.connect(SLOWLY);
    const copy = { kind: 'migrate', vm: 'a', from: 'h1', to: 'h2', method: 'copyStorage' };
    const aborted = await follow(site, copy, (_, abort) => abort());
    expect(aborted.outcome).toMatchObject({ ok: false, message: expect.stringContaining('aborted') });
    await lab.expectAtRest('a', 'h1');

    const copied = await follow(site, copy);
    expect(copied.outcome).toEqual({ ok: true });
    expect(copied.between(0.8, 1)).toBeGreaterThan(1);
    const saved = await follow(site, { kind: 'suspend', vm: 'a', from: 'h2', to: 'h3' });
    expect(saved.outcome).toEqual({ ok: true });
    expect(saved.between(0.5, 1)).toBeGreaterThan(0);
  });

  it('rises while an image is being restored', async () => {
    await lab.bed.addGuest('a', { memoryMiB: 256, ballastMiB: 200 });
    const site = lab.connect();
    await site.perform({ kind: 'suspend', vm: 'a', from: 'h1', to: 'h1' });
    const { outcome, between } = await follow(site, { kind: 'resume', vm: 'a', from: 'h1', to: 'h1' });
    expect(outcome).toEqual({ ok: true });
    expect(between(0, 1)).toBeGreaterThan(0);
  });

  it('comes to a stand when a guest changes its memory faster than that is sent', async () => {
    await lab.bed.addGuest('a', { dirties: true });
    await lab.bed.virsh('h1', 'migrate-setmaxdowntime', 'a', '1');
    const site = lab.connect({ ...SLOWLY, autoConverge: false });
    let [roseAt, pass] = [0, 0];
    const controller = new AbortController();
    const migration = site.driver.execute(
      { kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' },
      { signal: controller.signal, onProgress: () => (roseAt = pass) },
    );
    const passesSinceRise = async () => {
      pass = Number(/Iteration:\s+(\d+)/.exec(await lab.bed.virsh('h1', 'domjobinfo', 'a'))?.[1] ?? 0);
      return pass - roseAt;
    };
    await expect.poll(passesSinceRise, { timeout: 60_000, interval: 200 }).toBeGreaterThan(6);
    controller.abort();
    expect(await migration).toMatchObject({ ok: false });
    await lab.expectAtRest('a', 'h1');
  });
});

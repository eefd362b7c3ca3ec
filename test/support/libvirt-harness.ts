import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { createLibvirtBackend, type LibvirtBackend, type LibvirtOptions } from '../../drivers/libvirt/index.ts';
import { plan } from '../../src/planner/plan.ts';
import type { Operation } from '../../src/plugin/backend/driver.ts';
import type { Goal } from '../../src/rules/goal.ts';
import { execute } from './execute.ts';
import { LibvirtBed, until } from './libvirt-bed.ts';
import type { Doom } from './libvirt-doomed.ts';

/** With a ballast, this makes a migration last about a second for each MiB. */
export const SLOWLY = { bandwidthMbps: 8 };

/** A back end, with the steps that tests take again and again. */
export function operate(backend: LibvirtBackend) {
  const attempt = (operation: Operation, signal = new AbortController().signal) =>
    backend.driver.execute(operation, { signal });
  const planFor = async (goal: Goal) => {
    const cluster = await backend.monitor.observe();
    return plan(cluster, goal, { live: true, work: { iterations: 2000, solves: 0, failsPerSolve: 0 } });
  };
  return {
    ...backend,
    attempt,
    planFor,
    async perform(...operations: Operation[]) {
      for (const operation of operations) expect(await attempt(operation)).toEqual({ ok: true });
    },
    async see(name: string) {
      const found = (await backend.monitor.observe()).vms.filter((vm) => vm.name === name);
      expect(found).toHaveLength(1);
      return found[0];
    },
    async reach(goal: Goal, options = {}) {
      const result = await planFor(goal);
      if (result.outcome !== 'planned') throw new Error(result.explanation.summary);
      return { ...(await execute(result.plan, { ...backend, ...options })), actions: result.plan.actions };
    },
    /** Resolves to every repair that was made on the way. */
    async recoverFully() {
      const made = [];
      await until('nothing is pending', async () => {
        const repairs = await backend.recover();
        made.push(...repairs.filter(({ result }) => result !== 'pending'));
        return repairs.every(({ result }) => result !== 'pending');
      });
      return made;
    },
  };
}

/** One bed for a suite. After each test its daemons are revived, and its guests and back ends removed. */
export function useLibvirtBed(options?: Parameters<typeof LibvirtBed.start>[0]) {
  let bed: LibvirtBed;
  const backends: LibvirtBackend[] = [];
  beforeAll(async () => void (bed = await LibvirtBed.start(options)));
  afterAll(() => bed?.stop());
  afterEach(async () => {
    await Promise.all(backends.splice(0).map((backend) => backend.close()));
    for (const { name } of bed.hosts) {
      bed.signalDaemon(name, 'SIGCONT');
      await bed.startDaemon(name);
      for (const image of imagesOn(name)) fs.rmSync(bed.localOf(name, 'images', image));
    }
    await bed.clear();
  });

  function imagesOn(host: string) {
    const directory = bed.localOf(host, 'images');
    return fs.existsSync(directory) ? fs.readdirSync(directory) : [];
  }

  /** The bed's hosts have room for many guests, unless `each` or `only` says otherwise. */
  function optionsFor({
    each,
    only,
    ...settings
  }: Partial<LibvirtOptions> & { each?: object; only?: Record<string, object> } = {}) {
    const hosts = bed.hosts.map((host) => ({ ...host, cpu: 16, ...each, ...only?.[host.name] }));
    return { hosts, timeoutMs: 30_000, ...settings };
  }

  return {
    get bed() {
      return bed;
    },
    imagesOn,
    connect(...settings: Parameters<typeof optionsFor>) {
      const backend = createLibvirtBackend(optionsFor(...settings));
      backends.push(backend);
      return operate(backend);
    },
    /** By virsh's account: running and defined on that host alone, with nothing half done, and never interrupted. */
    async expectAtRest(vm: string, host: string, { autostart = false } = {}) {
      const lists = [['--all'], ['--state-running', '--persistent'], ['--all', '--autostart']];
      const found = await Promise.all(lists.map((options) => bed.hostsWith(vm, ...options)));
      expect(found).toEqual([[host], [host], autostart ? [host] : []]);
      expect(await bed.virsh(host, 'dumpxml', '--inactive', vm)).not.toMatch(
        /"(move|sleep|litter|supersedes)"|<kernel>/,
      );
      await bed.expectUnbroken(vm);
    },
    /** Runs operations in a controller of its own, which dies by SIGKILL. False if they all ended first. */
    async crash(doom: Omit<Doom, 'options'>, ...settings: Parameters<typeof optionsFor>) {
      const script = fileURLToPath(new URL('libvirt-doomed.ts', import.meta.url));
      const typescript = new URL('typescript.mjs', import.meta.url).href;
      const task = JSON.stringify({ ...doom, options: optionsFor(...settings) });
      const [status, signal] = await once(
        spawn(process.execPath, ['--import', typescript, script, task], { stdio: 'inherit' }),
        'exit',
      );
      expect(signal ?? status).toBeOneOf(['SIGKILL', 0]);
      return signal === 'SIGKILL';
    },
  };
}

/** Keeps a VM's configuration file, autostart flag and image in step with where and how it is. */
import { posix } from 'node:path';
import { all, DONE, type Outcome, type Script, sh } from '../../src/plugin/backend/index.ts';
import type { Dom0, Pool, Sighting } from './hosts.ts';
import { ASLEEP, fileOf } from './layout.ts';
import { listAsStale, staleFilesOf } from './stale.ts';
import { type Definition, definitionOf, type Image, isAsleep, type Survey } from './survey.ts';

const awakePath = (path: string): string => (path.endsWith(ASLEEP) ? path.slice(0, -ASLEEP.length) : path);
const of = <T extends Pick<Definition, 'config'>>(vm: string, items: readonly T[]): T[] =>
  items.filter(({ config }) => config.name === vm);

/** The directory may be shared, and another host may have done it a moment ago. */
const rename = (from: string, to: string): Script => sh`mv -- ${from} ${to} || [ -e ${to} ]`;

/** Whole or not at all, and never over another file. */
export function writeNew(path: string, text: string): Script {
  const draft = `${path}.vmshift-draft`;
  return sh`printf %s ${text} >${draft} && ln -- ${draft} ${path}; status=$?; rm -f -- ${draft}; [ $status = 0 ]`;
}

/** The record goes first: without it the memory is no image. */
export function discard(directory: string, vm: string): Script {
  const endings = ['saved', 'restoring', 'saving', 'disks', 'memory'] as const;
  return sh`rm -f -- ${endings.map((ending) => fileOf(directory, vm, ending))} && sync`;
}

export async function onEachHost(
  pool: Pool,
  { surveys }: Sighting,
  what: string,
  steps: (host: Dom0, survey: Survey) => Script[],
): Promise<Outcome> {
  const outcomes = await Promise.all(
    [...surveys].map(async ([name, survey]) => {
      const host = pool.hosts.get(name)!;
      const scripts = steps(host, survey);
      return scripts.length > 0 ? host.chore(what, all(scripts)) : DONE;
    }),
  );
  return outcomes.find((outcome) => !outcome.ok) ?? DONE;
}

/** Takes the VM out of autostart, except on the host `but`, so that no reboot can run it twice or boot it over its image. */
export function setAutostartAside(pool: Pool, seen: Sighting, vm: string, but?: string): Promise<Outcome> {
  return onEachHost(pool, seen, `set the autostart of ${vm} aside`, ({ name, layout }, survey) =>
    of(vm, name === but ? [] : survey.autostart).flatMap(({ path }) => {
      // The entry may be the VM's only configuration.
      const keep =
        of(vm, survey.definitions).length > 0
          ? []
          : [
              sh`[ ! -e ${fileOf(layout.configs, vm, 'cfg')} ] && cp -L -- ${path} ${fileOf(layout.configs, vm, 'cfg')}`,
            ];
      return [
        ...keep,
        sh`mkdir -p ${layout.images} && : >${fileOf(layout.images, vm, 'autostart')} && rm -f -- ${path} && sync`,
      ];
    }),
  );
}

/** Where a configuration file was copied from and to. */
export interface Carried {
  readonly from: Dom0;
  readonly to: Dom0;
  readonly original: string;
  readonly copy: string;
}

/** Gives `to` the VM's configuration file, unless it has one or nobody has. A dead host's is as it was last read. */
export async function carryDefinition(
  pool: Pool,
  seen: Sighting,
  vm: string,
  to: Dom0,
): Promise<Outcome & { carried?: Carried }> {
  if (definitionOf(seen.surveys.get(to.name)!, vm)) return DONE;
  const present = [...seen.surveys].flatMap(([host, survey]) => {
    const definition = definitionOf(survey, vm);
    return definition ? [{ ...definition, host }] : [];
  });
  const kept = pool.keptFilesOf(seen, vm).filter(({ host }) => present.length === 0 || pool.census.isPoweredOff(host));
  const source = [...present, ...kept].at(0);
  if (!source) return DONE;
  const [from, original] = [pool.hosts.get(source.host)!, source.path];
  const copy = `${to.layout.configs}/${posix.basename(original)}`;
  const written = await to.chore(
    `write ${copy}`,
    all([
      sh`[ ! -e ${awakePath(copy)} ]`,
      writeNew(copy, source.text),
      ...(kept.length > 0 ? [listAsStale(to, vm, kept)] : []),
    ]),
  );
  return written.ok ? { ok: true, carried: { from, to, original, copy } } : written;
}

/** Removes the file that is not with the VM. Where that is in doubt, both stay. */
export async function dropSpareDefinition(
  { from, to, original, copy }: Carried,
  seen: Sighting,
  vm: string,
): Promise<void> {
  const { cluster, surveys } = seen;
  const found = cluster.vms.find(({ name }) => name === vm);
  if (!found || found.frozen !== undefined || !surveys.has(from.name) || !surveys.has(to.name)) return;
  // The original's host has come back meanwhile. Its file goes as a stale one, so the copy must stay.
  if (staleFilesOf(seen, vm).some(({ host, path }) => host === from.name && path === original)) return;
  const [host, path] = found.state === 'running' && found.host === to.name ? [from, original] : [to, copy];
  await host.chore(`remove ${path}`, sh`rm -f -- ${[path, awakePath(path)]}`);
}

/**
 * What each host must do for the VM's records to match its state. Nothing, once they do.
 * It depends only on what the hosts show, so it also completes what a dead controller began.
 */
export function settlingSteps({ cluster, surveys }: Sighting, vm: string): (host: Dom0, survey: Survey) => Script[] {
  const found = cluster.vms.find(({ name }) => name === vm);
  const everyoneAnswers = cluster.hosts.every(({ state }) => state !== 'unreachable');
  const images = [...surveys.values()].flatMap((survey) => of(vm, survey.images));
  const isBusy = [...surveys.values()].some(({ busy }) => busy.includes(vm));
  const isUnrestored = found?.state === 'sleeping' && images.some(({ stage }) => stage === 'restoring');
  if (!found || isBusy || (isUnrestored ? !everyoneAnswers : found.frozen !== undefined)) return () => [];

  const holders = [...surveys].filter(([, survey]) => survey.setAside.includes(vm)).map(([name]) => name);
  const defines = (name?: string): boolean =>
    name !== undefined && surveys.has(name) && of(vm, surveys.get(name)!.definitions).length > 0;
  // An image on a host that is down still needs its VM kept from booting.
  const sleeps =
    found.state === 'sleeping' ||
    (found.state === 'waiting' &&
      !everyoneAnswers &&
      [...surveys.values()].some((survey) => of(vm, survey.definitions).some(isAsleep)));
  const home =
    sleeps || holders.length === 0 ? undefined : (found.state === 'running' ? [found.host] : holders).find(defines);

  function imageSteps({ stage, directory }: Image): Script[] {
    if (found!.state === 'running') return [discard(directory, vm)];
    if (stage === 'restoring') return [rename(fileOf(directory, vm, 'restoring'), fileOf(directory, vm, 'saved'))];
    return stage === 'saving' && everyoneAnswers ? [discard(directory, vm)] : [];
  }
  return ({ name, layout }, survey) => {
    const own = of(vm, survey.definitions);
    const steps = of(vm, survey.images).flatMap(imageSteps);
    for (const { path } of own.filter((definition) => isAsleep(definition) !== sleeps))
      steps.push(rename(path, sleeps ? path + ASLEEP : awakePath(path)));
    if (name === home && of(vm, survey.autostart).length === 0) {
      const path = awakePath(own[0].path);
      steps.push(
        sh`mkdir -p ${layout.autostart} && ln -sf -- ${path} ${`${layout.autostart}/${posix.basename(path)}`}`,
      );
    }
    if (home !== undefined && holders.includes(name))
      steps.push(sh`rm -f -- ${fileOf(layout.images, vm, 'autostart')}`);
    return steps;
  };
}

export function settle(pool: Pool, seen: Sighting, vm: string): Promise<Outcome> {
  return onEachHost(pool, seen, `put the files of ${vm} in order`, settlingSteps(seen, vm));
}

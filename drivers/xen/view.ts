/** Turns the hosts' surveys into what the planner sees. */
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import {
  append,
  cpuDemand,
  describeHost,
  type HostContents,
  type HostReport,
  localStorageOf,
  type MigrationMethod,
  type Vm,
  withoutAbsent,
} from '../../src/plugin/backend/index.ts';
import { type HostEnding, lastEnding, STOPPED_BY } from './endings.ts';
import { overheadMiB } from './memory.ts';
import type { XenHost, XenOptions } from './options.ts';
import { type Definition, definitionOf, type Survey } from './survey.ts';
import type { DomainConfig } from './xl-output.ts';

/** The names that `xl migrate` gives the two copies while it works. */
const IN_TRANSIT = /--(incoming|migratedaway)$/;
const REBOOT_SECONDS = 60;
const PAUSED = 'being paused';

/** What is kept of a host, so that its VMs can start elsewhere once it is dead. */
export type KeptFiles = readonly Omit<Definition, 'note'>[];

/** A device still ties a VM to its host once that is off. Nothing else of its last run does. */
export function withoutPower(running: Vm, host: string): Vm {
  const { frozen: _frozen, cpuFeatures: _features, migratable: _migratable, pinnedBy, ...vm } = running;
  if (pinnedBy === undefined || pinnedBy === PAUSED) return vm;
  return { ...vm, storage: [...new Set([...(vm.storage ?? []), localStorageOf(host)])] };
}

export function withMethod(vm: Vm, migrationMethod?: MigrationMethod): Vm {
  if (migrationMethod !== 'copyStorage') return migrationMethod ? { ...vm, migrationMethod } : vm;
  return { pinnedBy: 'xl, which cannot migrate a guest with its disks', ...vm, migratable: false, migrationMethod };
}

/** dom0, the remains of dead domains and device models take memory, and are no VMs. */
export function guestsOf({ domains }: Survey): Survey['domains'] {
  const names = new Set(domains.map(({ name }) => name));
  return domains.filter(
    ({ id, name }) => id !== 0 && name !== '(null)' && !(name.endsWith('-dm') && names.has(name.slice(0, -3))),
  );
}

export function contentsOf(survey: Survey): HostContents {
  const running = guestsOf(survey).map(({ name }) => name.replace(IN_TRANSIT, ''));
  const own = survey.images.filter(({ store, stage }) => store === undefined && stage !== 'saving');
  const savedImages = [
    ...own.map(({ config }) => ({ vm: config.name })),
    ...survey.foreignImages.map((path) => ({ vm: posix.basename(path), path })),
  ];
  const autostart = new Set(survey.autostart.map(({ config }) => config.name));
  const defined = new Set([...survey.definitions.map(({ config }) => config.name), ...autostart]);
  const isShutOff = (vm: string): boolean =>
    !running.includes(vm) && (autostart.has(vm) || !savedImages.some((image) => image.vm === vm));
  return {
    running,
    savedImages,
    shutOff: [...defined].filter(isShutOff).map((vm) => ({ vm, autostart: autostart.has(vm) })),
  };
}

function isUnder(disk: string, prefix: string): boolean {
  return prefix.startsWith('/')
    ? posix.normalize(disk).startsWith(posix.join(prefix, '/')) || disk === prefix
    : disk.startsWith(prefix);
}

function hasAllOf(offered: string, needed: string): boolean {
  const words = offered.split(':').map((word) => parseInt(word, 16));
  return needed.split(':').every((word, index) => (parseInt(word, 16) & ~words[index]) === 0);
}

const featureName = (features: string): string =>
  `cpu-${createHash('sha256').update(features).digest('hex').slice(0, 6)}`;

/** All the hosts that answered, since what one says about a VM depends on the others. */
export class View {
  readonly #surveys: ReadonlyMap<string, Survey>;
  readonly #options: XenOptions;
  /** The kinds of processor, where there are several and the operator has not listed the features. */
  readonly #processors: readonly string[];
  readonly #arrivingOn = new Map<string, string>();
  readonly #active = new Set<string>();
  readonly #frozen = new Map<string, string>();
  readonly #jobs = new Map<string, string>();
  readonly #endings = new Map<string, HostEnding[]>();
  readonly #lastHostOf: (vm: string) => string | undefined;
  readonly #differing = new Set<string>();

  constructor(
    surveys: ReadonlyMap<string, Survey>,
    options: XenOptions,
    lastHostOf: (vm: string) => string | undefined,
  ) {
    this.#surveys = surveys;
    this.#lastHostOf = lastHostOf;
    this.#options = options;
    const processors = new Set([...surveys.values()].map(({ info }) => info.features));
    this.#processors = processors.size > 1 && !options.hosts.some((host) => host.cpuFeatures) ? [...processors] : [];
    const definitions = new Map<string, string>();
    for (const [host, survey] of surveys) {
      for (const { name } of guestsOf(survey)) {
        const vm = name.replace(IN_TRANSIT, '');
        if (name.endsWith('--incoming')) this.#arrivingOn.set(vm, host);
        else this.#active.add(vm);
        if (vm !== name) this.#frozen.set(vm, `it is being migrated: ${host} lists ${name}`);
      }
      for (const vm of survey.busy)
        if (!this.#frozen.has(vm)) this.#frozen.set(vm, `an operation on it is under way on ${host}`);
      for (const { config, note } of [...survey.definitions, ...survey.autostart]) {
        const text = JSON.stringify(config);
        if ((definitions.get(config.name) ?? text) !== text) this.#differing.add(config.name);
        definitions.set(config.name, text);
        if (note.job !== undefined) this.#jobs.set(config.name, note.job);
      }
      for (const ending of survey.endings) append(this.#endings, ending.vm, { ...ending, host });
    }
  }

  /** The VMs whose configuration files disagree. */
  get differing(): ReadonlySet<string> {
    return this.#differing;
  }

  /** `demands` are by domain id. */
  report(settings: XenHost, demands: ReadonlyMap<number, number>, hypervisorMiB: number): HostReport<KeptFiles> {
    const { name: host } = settings;
    const survey = this.#surveys.get(host)!;
    const guests = guestsOf(survey);
    const keptMiB = survey.domains
      .filter((domain) => !guests.includes(domain))
      .reduce((sum, { memoryMiB }) => sum + memoryMiB, 0);
    const shared = (this.#options.sharedStorage ?? [])
      .filter(({ hosts }) => hosts?.includes(host) ?? true)
      .map(({ path }) => path);
    const offered = this.#processors.filter((features) => hasAllOf(survey.info.features, features)).map(featureName);
    const described = describeHost(
      {
        reserve: this.#options.reserve,
        cpuFeatures: offered.length > 0 ? offered : undefined,
        ...settings,
        storage: [...new Set([localStorageOf(host), ...shared, ...(settings.storage ?? [])])],
        networks: [...new Set([...survey.networks, ...(settings.networks ?? [])])],
      },
      { cores: survey.info.cores, memoryMiB: survey.info.memoryMiB - hypervisorMiB - keptMiB },
    );
    const vms = new Map(
      [...this.#waiting(host), ...this.#sleeping(host), ...this.#running(host, demands)].map((vm) => [
        vm.name,
        withoutAbsent(vm),
      ]),
    );
    return {
      host: described,
      vms: [...vms.values()],
      autostart: survey.autostart.map(({ config }) => config.name),
      details: survey.definitions.map(({ note: _note, ...file }) => file),
    };
  }

  #base(config: DomainConfig, host: string): Omit<Vm, 'state'> {
    const { name, vcpus, memoryMiB, disks, bridges, pinnedBy } = config;
    const shared = (this.#options.sharedStorage ?? []).filter(({ hosts }) => hosts?.includes(host) ?? true);
    const storage = new Set(
      disks.map((disk) => shared.find(({ path }) => isUnder(disk.path, path))?.path ?? localStorageOf(host)),
    );
    // Whatever ties a running VM to its host also ties its boot to it.
    if (pinnedBy !== undefined && !this.#active.has(name)) storage.add(localStorageOf(host));
    return {
      name,
      job: this.#jobs.get(name),
      vcpus,
      cpu: vcpus,
      memoryMiB: memoryMiB + overheadMiB(config),
      storage: storage.size > 0 ? [...storage] : undefined,
      networks: bridges.length > 0 ? bridges : undefined,
      frozen: this.#frozen.get(name),
    };
  }

  /** A guest may be using any feature of the processor that it has seen. */
  #featuresOf(host: string): string[] | undefined {
    const features = this.#surveys.get(host)?.info.features;
    return features !== undefined && this.#processors.length > 0 ? [featureName(features)] : undefined;
  }

  #running(host: string, demands: ReadonlyMap<number, number>): Vm[] {
    return guestsOf(this.#surveys.get(host)!).flatMap(({ id, config, paused, halted, ...domain }): Vm[] => {
      const name = domain.name.replace(IN_TRANSIT, '');
      // The copy on the source speaks for both.
      if (domain.name.endsWith('--incoming') && this.#active.has(name)) return [];
      const sized = {
        name,
        vcpus: domain.vcpus || 1,
        memoryMiB: domain.memoryMiB || 1,
        frozen: this.#frozen.get(name),
      };
      const base = config ? this.#base({ ...config, name }, host) : sized;
      const to = this.#arrivingOn.get(name);
      const trouble = halted
        ? 'it has halted, and Xen still holds its memory'
        : !config && 'xl shows no configuration for it';
      // A guest must run to take part in its own migration.
      const pinnedBy = config?.pinnedBy ?? (paused ? PAUSED : undefined);
      // A domain that is being built or restored is paused, and has yet to get its memory.
      const isBallooned = config && !paused && !halted && domain.memoryMiB < config.memoryMiB;
      return [
        {
          ...base,
          state: 'running',
          host,
          memoryMiB: Math.max(base.memoryMiB, domain.memoryMiB + overheadMiB(domain)),
          currentMemoryMiB: isBallooned ? domain.memoryMiB + overheadMiB(config) : undefined,
          cpu: cpuDemand(demands.get(id), base.vcpus, paused),
          cpuFeatures: this.#featuresOf(host),
          paused: paused || undefined,
          migratable: pinnedBy === undefined ? undefined : false,
          pinnedBy,
          migratingTo: to === host ? undefined : to,
          frozen: base.frozen ?? (trouble || undefined),
        },
      ];
    });
  }

  #sleeping(host: string): Vm[] {
    const images = this.#surveys
      .get(host)!
      .images.filter(({ stage, config }) => stage !== 'saving' && !this.#active.has(config.name));
    return images.map(({ config, store, stage, host: savedOn }): Vm => {
      const base = this.#base(config, savedOn);
      const frozen = base.frozen ?? (stage === 'restoring' ? 'its resume has not ended' : undefined);
      return {
        ...base,
        state: 'sleeping',
        store,
        host: store === undefined ? host : undefined,
        cpuFeatures: this.#featuresOf(savedOn),
        frozen,
      };
    });
  }

  #waiting(host: string): Vm[] {
    const survey = this.#surveys.get(host)!;
    const names = new Set([...survey.definitions, ...survey.autostart].map(({ config }) => config.name));
    return [...names]
      .filter((name) => !this.#active.has(name))
      .map((name): Vm => {
        const base = this.#base(definitionOf(survey, name)!.config, host);
        const ending = lastEnding(this.#endings.get(name) ?? [], this.#lastHostOf(name));
        const doubts = {
          'it is rebooting': ending?.cause === 'reboot' && survey.nowSeconds - ending.atSeconds < REBOOT_SECONDS,
          'its configuration files differ': this.#differing.has(name),
          [`xendomains has saved it on ${host}`]: survey.foreignImages.some((path) => posix.basename(path) === name),
        };
        const frozen = base.frozen ?? Object.keys(doubts).find((doubt) => doubts[doubt]);
        return { ...base, state: 'waiting', stoppedBy: ending && STOPPED_BY[ending.cause], frozen };
      });
  }
}

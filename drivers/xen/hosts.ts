import { setTimeout as sleep } from 'node:timers/promises';
import {
  Census,
  checkHostNames,
  type Cluster,
  deadline,
  describeHost,
  DONE,
  failure,
  type Outcome,
  type Poll,
  Poller,
  type Script,
  sh,
  type Shell,
  shellOn,
  sshCommand,
  withoutAbsent,
} from '../../src/plugin/backend/index.ts';
import { fileOf, type Layout, layoutOf, RUN_DIRECTORY } from './layout.ts';
import { hypervisorMiB } from './memory.ts';
import type { XenHost, XenOptions } from './options.ts';
import { type KnownFiles, parseSurvey, type Survey, surveyScript } from './survey.ts';
import { type KeptFiles, View, withoutPower } from './view.ts';

const SHORTEST_WINDOW_SECONDS = 1;
const CHORE_MS = 120_000;
const MEMORY_SAMPLES = 5;

/** Prints, every second, the most bytes that any process in the session `$job` has read or written. */
const METER = sh`while sleep 1 >/dev/null; do
  cat /proc/[0-9]*/stat | awk -v job="$job" '
    { io = "/proc/" $1 "/io"; sub(/.*\\) /, "") }
    $4 == job { while ((getline <io) > 0) if (/^[rw]char/ && $2 + 0 > most) most = $2 + 0 }
    END { printf "moved %.0f MiB\\n", most / 1048576 }'
done`;

/** One host: its shell, its surveys and the CPU time that they have shown. */
export class Dom0 {
  readonly name: string;
  readonly settings: XenHost;
  readonly layout: Layout;
  readonly shell: Shell;
  /** What another host runs to reach this one. */
  readonly sshFromPeer: readonly string[];
  readonly #poller: Poller<Survey>;
  readonly #windowSeconds: number;
  #samples: Pick<Survey, 'uptimeSeconds' | 'domains'>[] = [];
  #hypervisorSamples: number[] = [];

  constructor(settings: XenHost, options: XenOptions) {
    this.name = settings.name;
    this.settings = settings;
    this.layout = layoutOf(settings, options);
    this.shell = shellOn(settings, options.ssh);
    this.sshFromPeer = sshCommand(settings.migrationAddress ?? settings.name);
    this.#windowSeconds = (options.cpuWindowMs ?? 30_000) / 1000;
    const known: KnownFiles = new Map();
    this.#poller = new Poller(
      this.shell,
      () => surveyScript(this.layout, known),
      (output) => parseSurvey(output, this.layout, known),
      options.timeoutMs,
    );
  }

  /** Demand is a difference, so the first look at a host with guests is two. */
  async survey(signal?: AbortSignal, patient = false): Promise<Poll<Survey>> {
    const poll = await this.#poller.read(signal, patient);
    if (!poll.ok) return poll;
    const { uptimeSeconds, domains } = poll.state;
    this.#hypervisorSamples = [...this.#hypervisorSamples, hypervisorMiB(poll.state)].slice(-MEMORY_SAMPLES);
    const earlier = this.#samples.filter((sample) => sample.uptimeSeconds <= uptimeSeconds);
    const oldest = earlier.findLastIndex((sample) => uptimeSeconds - sample.uptimeSeconds >= this.#windowSeconds);
    this.#samples = [...earlier.slice(Math.max(0, oldest)), { uptimeSeconds, domains }];
    if (earlier.length > 0 || domains.length === 1) return poll;
    await sleep(SHORTEST_WINDOW_SECONDS * 1000);
    return this.survey(signal, patient);
  }

  /** A median, because a guest that comes or goes between `xl info` and `xl list` upsets a sample. */
  get hypervisorMiB(): number {
    return this.#hypervisorSamples.toSorted((a, b) => a - b)[this.#hypervisorSamples.length >> 1];
  }

  /** Cores in use, by domain id. */
  demands({ uptimeSeconds, domains }: Survey): Map<number, number> {
    const demands = new Map<number, number>();
    for (const sample of this.#samples.toReversed()) {
      const seconds = uptimeSeconds - sample.uptimeSeconds;
      if (seconds < SHORTEST_WINDOW_SECONDS) continue;
      const before = new Map(sample.domains.map(({ id, cpuSeconds }) => [id, cpuSeconds]));
      for (const { id, cpuSeconds } of domains)
        if (before.has(id)) demands.set(id, (cpuSeconds - before.get(id)!) / seconds);
    }
    return demands;
  }

  /** A short piece of work, which no operation's deadline should cut in half. */
  async chore(what: string, script: Script): Promise<Outcome> {
    const result = await this.shell(script, { signal: deadline(CHORE_MS) });
    return result.ok ? DONE : failure(`cannot ${what} on ${this.name}: ${result.message}`);
  }

  /**
   * Work that runs to its end whatever becomes of the connection or the signal: an `xl` that is killed half-way
   * leaves its guest suspended, with no command to wake it. Surveys report the VM busy meanwhile.
   * `xl` hides its own progress, so `onMoved` gets the MiB that have passed through it.
   */
  async runToEnd(
    what: string,
    vm: string,
    script: Script,
    signal: AbortSignal,
    onMoved?: (movedMiB: number) => void,
  ): Promise<Outcome> {
    const [pid, log] = [fileOf(RUN_DIRECTORY, vm, 'pid'), fileOf(RUN_DIRECTORY, vm, 'log')];
    const work = sh`echo $$ >${pid}; (${script}); status=$?; rm -f ${pid}; exit $status`;
    let most = 0;
    const onOutput = (text: string): void => {
      for (const [, moved] of text.matchAll(/^moved (\d+) MiB$/gm))
        if (Number(moved) > most) onMoved?.((most = Number(moved)));
    };
    const result = await this.shell(
      sh`mkdir -p ${RUN_DIRECTORY} || exit
      setsid sh -c ${work.text} >${log} 2>&1 </dev/null &
      job=$!
      { ${onMoved ? METER : sh`true`}; } 2>/dev/null &
      meter=$!
      wait $job; status=$?; kill $meter 2>/dev/null; cat ${log} >&2; exit $status`,
      { signal, onOutput },
    );
    return result.ok ? DONE : failure(`${what} failed on ${this.name}: ${result.message}`);
  }

  close(): Promise<void> {
    return this.#poller.close();
  }
}

export interface Sighting {
  readonly cluster: Cluster;
  /** Of the hosts that answered. */
  readonly surveys: ReadonlyMap<string, Survey>;
  readonly view: View;
}

export class Pool {
  readonly options: XenOptions;
  readonly hosts: ReadonlyMap<string, Dom0>;
  readonly census = new Census<KeptFiles>(withoutPower);

  constructor(options: XenOptions) {
    checkHostNames([...options.hosts, ...(options.stores ?? [])]);
    this.options = options;
    this.hosts = new Map(options.hosts.map((host) => [host.name, new Dom0(host, options)]));
  }

  /** The VM's configuration files on hosts that do not answer. That of the host where it last ran comes first. */
  keptFilesOf({ surveys }: Sighting, vm: string): (KeptFiles[number] & { readonly host: string })[] {
    const ranOn = this.census.lastHostOf(vm);
    return [...this.hosts.keys()]
      .filter((host) => !surveys.has(host))
      .sort((a, b) => Number(b === ranOn) - Number(a === ranOn))
      .flatMap((host) =>
        (this.census.detailsOf(host) ?? [])
          .filter(({ config }) => config.name === vm)
          .map((file) => ({ ...file, host })),
      );
  }

  /** Waits in full for the `needed` hosts, even if they failed last time. */
  async look(signal?: AbortSignal, needed: readonly string[] = []): Promise<Sighting> {
    const hosts = [...this.hosts.values()];
    const polls = await Promise.all(hosts.map((host) => host.survey(signal, needed.includes(host.name))));
    const surveys = new Map(
      polls.flatMap((poll, index) => (poll.ok ? [[hosts[index].name, poll.state] as const] : [])),
    );
    const view = new View(surveys, this.options, (vm) => this.census.lastHostOf(vm));
    const reports = polls.map((poll, index) => {
      const host = hosts[index];
      return poll.ok
        ? view.report(host.settings, host.demands(poll.state), host.hypervisorMiB)
        : { host: describeHost(host.settings, {}, poll.message), vms: [] };
    });
    const stores = this.options.stores?.map(({ name, capacityMiB }) => withoutAbsent({ name, capacityMiB }));
    return { cluster: { ...this.census.take(reports), ...(stores && { stores }) }, surveys, view };
  }
}

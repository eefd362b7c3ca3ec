import { setTimeout as sleep } from 'node:timers/promises';
import {
  admit,
  all,
  deadline,
  DONE,
  failure,
  judge,
  type OperationContext,
  type Outcome,
  placesOf,
  restart,
  type Script,
  sh,
  type VmOperation,
} from '../../src/plugin/backend/index.ts';
import type { Dom0, Pool, Sighting } from './hosts.ts';
import { restore, saveScript } from './images.ts';
import { ASLEEP, fileOf, RUN_DIRECTORY } from './layout.ts';
import { carryDefinition, discard, dropSpareDefinition, onEachHost, setAutostartAside, settle } from './records.ts';
import { removeStaleFiles } from './stale.ts';
import { definitionOf, type Survey } from './survey.ts';
import { guestsOf } from './view.ts';

type Guest = Survey['domains'][number];
type Of<Kind> = Extract<VmOperation, { kind: Kind }>;

/** How long a cancelled migration has to wake its guest again. */
const CANCEL_MS = 45_000;

/** Commands name a guest by its id, never by a name, which `xl` would take for an id if it were a number such as 0. */
const stillIs = ({ id, name }: Guest): Script =>
  sh`[ "$(xl domname ${id})" = ${name} ] || { echo ${name} has gone >&2; exit 1; }`;

const markStopped = ({ layout }: Dom0, vm: string): Script =>
  sh`mkdir -p ${layout.images} && touch ${fileOf(layout.images, vm, 'stopped')}`;

/** A live migration sends changed pages again, so the share keeps rising after the whole memory has been sent once. */
const shareDone = (passes: number): number => (passes <= 1 ? 0.9 * passes : 1 - 0.1 / passes);

export async function perform(pool: Pool, operation: VmOperation, context: OperationContext): Promise<Outcome> {
  const { vm, kind } = operation;
  const places = placesOf(operation);
  const before = await pool.look(context.signal, places);
  const admitted = admit(operation, before.cluster);
  if (!admitted.ok) return admitted;
  if (judge(operation, before.cluster, DONE).ok) return DONE;
  if (kind === 'migrate' && operation.method === 'copyStorage')
    return failure('xl cannot migrate a guest with its disks', true);
  const destination =
    kind === 'start' || kind === 'migrate' || kind === 'resume' ? pool.hosts.get(operation.to)! : undefined;
  const offered = before.cluster.hosts.find(({ name }) => name === destination?.name);
  const lacking = offered && admitted.vm.storage?.find((storage) => !offered.storage?.includes(storage));
  if (lacking) return failure(`${offered.name} does not reach ${lacking}`, true);
  if (kind === 'migrate' && operation.method === 'restart')
    return restart((step, within) => perform(pool, step, within), operation, context);

  const action = new Action(pool, before, vm, context);
  const checked = destination ? await action.checkFiles(destination) : DONE;
  if (!checked.ok) return checked;
  const aside = destination || kind === 'suspend' ? await setAutostartAside(pool, before, vm, destination?.name) : DONE;
  const carrying = aside.ok && destination ? await carryDefinition(pool, before, vm, destination) : undefined;
  let said = carrying ?? aside;
  if (said.ok) said = await action.run(operation, carrying?.carried?.copy);

  let after = await pool.look(undefined, places);
  // The destination takes a moment to destroy its half of a failed migration, and no file is put back until it has.
  const isArriving = (): boolean => after.cluster.vms.some(({ name, migratingTo }) => name === vm && migratingTo);
  for (const endMs = performance.now() + CANCEL_MS; kind === 'migrate' && isArriving() && performance.now() < endMs;) {
    await sleep(1000);
    after = await pool.look(undefined, places);
  }
  if (carrying?.carried) {
    await dropSpareDefinition(carrying.carried, after, vm);
    after = await pool.look(undefined, places);
  }
  const settled = await settle(pool, after, vm);
  // A VM that has gone back to a returned host needs the file there again. What fails here, `recover` repeats.
  if (destination) await removeStaleFiles(pool, after, vm);
  const outcome = judge(operation, after.cluster, said);
  return outcome.ok ? settled : outcome;
}

/** One operation on one VM, as it was last seen. */
class Action {
  readonly #pool: Pool;
  readonly #seen: Sighting;
  readonly #vm: string;
  readonly #signal: AbortSignal;
  readonly #onMoved?: (movedMiB: number) => void;

  constructor(pool: Pool, seen: Sighting, vm: string, { signal, onProgress }: OperationContext) {
    this.#pool = pool;
    this.#seen = seen;
    this.#vm = vm;
    this.#signal = signal;
    const { memoryMiB } = seen.cluster.vms.find(({ name }) => name === vm)!;
    this.#onMoved = onProgress && ((movedMiB) => onProgress(shareDone(movedMiB / memoryMiB)));
  }

  #guestOn(name: string): [Dom0, Guest] {
    return [
      this.#pool.hosts.get(name)!,
      guestsOf(this.#seen.surveys.get(name)!).find((guest) => guest.name === this.#vm)!,
    ];
  }

  /** A guest that arrives without its kernel would be lost at its next reboot. */
  async checkFiles(to: Dom0): Promise<Outcome> {
    const surveys = [...this.#seen.surveys.values()];
    const { config } =
      [
        ...surveys.flatMap(guestsOf),
        ...surveys.flatMap(({ images }) => images),
        ...surveys.map((survey) => definitionOf(survey, this.#vm)),
        ...this.#pool.keptFilesOf(this.#seen, this.#vm),
      ].find((each) => each?.config?.name === this.#vm) ?? {};
    const paths = [...(config?.disks.map(({ path }) => path) ?? []), ...(config?.bootFiles ?? [])].filter((path) =>
      path.startsWith('/'),
    );
    const result = await to.shell(sh`for path in ${paths}; do [ -e "$path" ] || echo "$path"; done`, {
      signal: this.#signal,
    });
    if (!result.ok) return failure(`${to.name}: ${result.message}`);
    return result.stdout === ''
      ? DONE
      : failure(`${to.name} lacks ${result.stdout.trim().split('\n').join(', ')}`, true);
  }

  /** `copy` is the configuration file, if it has just been copied to the destination. */
  async run(operation: VmOperation, copy?: string): Promise<Outcome> {
    if (this.#signal.aborted) return failure('not begun in time');
    switch (operation.kind) {
      case 'start':
        return this.#start(operation, copy);
      case 'stop':
        return this.#stop(operation);
      case 'migrate':
        return this.#migrate(operation);
      case 'suspend':
        return this.#suspend(operation);
      case 'resume':
        return this.#resume(operation);
      default:
        return this.#pause(operation);
    }
  }

  async #start({ to }: Of<'start'>, copy?: string): Promise<Outcome> {
    const path = copy ?? definitionOf(this.#seen.surveys.get(to)!, this.#vm)?.path;
    if (path === undefined) return failure(`no host that answers has a configuration file of ${this.#vm}`);
    if (path.endsWith(ASLEEP)) return failure(`${this.#vm} was suspended, and its image is not to be found`);
    return this.#pool.hosts.get(to)!.runToEnd('xl create', this.#vm, sh`xl create -q ${path}`, this.#signal);
  }

  async #pause({ kind, host: name }: Of<'pause' | 'unpause'>): Promise<Outcome> {
    // An image that is left must be gone before the guest writes to its disks.
    const spent = kind === 'unpause' ? await this.#discardImages() : DONE;
    const [host, guest] = this.#guestOn(name);
    return spent.ok ? host.chore(`${kind} ${this.#vm}`, all([stillIs(guest), sh`xl ${kind} ${guest.id}`])) : spent;
  }

  #discardImages(then: (host: Dom0) => Script[] = () => []): Promise<Outcome> {
    return onEachHost(this.#pool, this.#seen, `discard the image of ${this.#vm}`, (host, { images }) =>
      images
        .filter(({ config }) => config.name === this.#vm)
        .flatMap(({ directory }) => [discard(directory, this.#vm), ...then(host)]),
    );
  }

  async #stop({ from, leaves }: Of<'stop'>): Promise<Outcome> {
    if (!this.#seen.cluster.vms.some(({ name, state }) => name === this.#vm && state === 'running'))
      return this.#discardImages((host) => [markStopped(host, this.#vm)]);
    if (leaves === 'waiting' && ![...this.#seen.surveys.values()].some((survey) => definitionOf(survey, this.#vm))) {
      return failure(`${this.#vm} has no configuration file, so it could not be started again`, true);
    }
    const { stopGraceMs = 90_000, forceStop } = this.#pool.options;
    const [host, guest] = this.#guestOn(from!);
    const { id } = guest;
    const graceSeconds = Math.ceil(stopGraceMs / 1000);
    const late = forceStop
      ? sh`xl destroy ${id} || exit`
      : sh`echo it did not shut down within ${graceSeconds} s, and forceStop is off >&2; exit 1`;
    const script = sh`${stillIs(guest)}
    ${guest.paused ? sh`xl unpause ${id}` : sh`true`}
    grace=${graceSeconds}; end=$(($(date +%s) + grace))
    xl shutdown -F ${id} >&2
    while xl list ${id} >/dev/null 2>&1; do
      if [ "$(date +%s)" -ge $end ]; then ${late}; fi
      sleep 1
    done
    ${markStopped(host, this.#vm)}`;
    const result = await host.shell(script, { signal: this.#signal });
    return result.ok ? DONE : failure(`xl shutdown failed on ${host.name}: ${result.message}`);
  }

  /** It is cancelled by cutting its connection, to which `xl` answers by waking the guest where it was. */
  async #migrate({ from, to }: Of<'migrate'>): Promise<Outcome> {
    const [host, guest] = this.#guestOn(from);
    const pinnedBy = guest.config?.pinnedBy ?? (guest.paused ? 'being paused' : undefined);
    if (pinnedBy) return failure(`${this.#vm} is pinned by ${pinnedBy}`, !guest.paused);
    const transportPid = fileOf(RUN_DIRECTORY, this.#vm, 'transport');
    const transport = sh`echo $$ >${transportPid}; exec ${this.#pool.hosts.get(to)!.sshFromPeer} xl migrate-receive`;
    const script = sh`${stillIs(guest)}; xl migrate -s '' ${guest.id} ${transport.text}; status=$?; rm -f ${transportPid}; exit $status`;

    const [ended, abandoned] = [new AbortController(), new AbortController()];
    const cancel = async (): Promise<void> => {
      for (const endMs = performance.now() + CANCEL_MS; !ended.signal.aborted && performance.now() < endMs;) {
        // Once the guest has been renamed the hosts are handing it over, and a cut would leave it in doubt.
        await host.shell(sh`${stillIs(guest)}; kill "$(cat ${transportPid})"`, {
          signal: AbortSignal.any([ended.signal, deadline(10_000)]),
        });
        await sleep(1000, undefined, { signal: ended.signal }).catch(() => {});
      }
      abandoned.abort(this.#signal.reason);
    };
    this.#signal.addEventListener('abort', () => void cancel(), { signal: ended.signal });
    const outcome = await host.runToEnd('xl migrate', this.#vm, script, abandoned.signal, this.#onMoved);
    ended.abort();
    return outcome.ok || !this.#signal.aborted ? outcome : failure(`cancelled, so ${outcome.message}`);
  }

  #suspend({ from, to }: Of<'suspend'>): Promise<Outcome> | Outcome {
    const [host, guest] = this.#guestOn(from);
    const directory = to === from ? host.layout.images : host.layout.stores.get(to);
    if (directory === undefined)
      return failure(`xl saves an image only on its own host or in a shared store, not on ${to}`, true);
    if (guest.config!.pinnedBy)
      return failure(`${this.#vm} cannot be saved, because of ${guest.config!.pinnedBy}`, true);
    const script = sh`${stillIs(guest)}; ${saveScript(guest.id, guest.paused, { ...guest.config!, name: this.#vm }, from, directory)}`;
    return host.runToEnd('xl save', this.#vm, script, this.#signal, this.#onMoved);
  }

  #resume({ from, to }: Of<'resume'>): Promise<Outcome> | Outcome {
    const holder = this.#pool.hosts.get(from) ?? this.#pool.hosts.get(to)!;
    const image = this.#seen.surveys
      .get(holder.name)!
      .images.find(({ config, stage }) => config.name === this.#vm && stage === 'saved');
    return image
      ? restore(image, holder, this.#pool.hosts.get(to)!, this.#signal, this.#onMoved)
      : failure(`${holder.name} does not see the image in ${from}`, true);
  }
}

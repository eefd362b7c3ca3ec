/** `vmshift drain` while a controller runs: the controller moves the VMs, and keeps the hosts empty afterwards. */
import { setTimeout as delay } from 'node:timers/promises';
import { InputError } from '../../core/input-error.ts';
import type { Rule } from '../../rules/catalogue.ts';
import type {
  HostDetailView,
  HostListView,
  HostView,
  PlanDetailView,
  RuleView,
  StatusView,
} from '../../service/views.ts';
import { CommandFailure, EXIT } from '../exit.ts';
import { Prompt } from '../live/consent.ts';
import type { DrainFlags } from '../live/options.ts';
import { rebootVerdict } from '../live/verdict.ts';
import { at, Client, Refused } from './client.ts';
import { printLines } from './requests.ts';
import { planLine, planLines } from './text.ts';

const POLL_MS = 250;
/** The first of these rounds may have begun before the last change. */
const QUIET_ROUNDS = 3;
const DIRECT_ONLY = [
  'copy-storage',
  'copy-all-storage',
  'restart',
  'shut-down',
  'allow-cpu-overload',
  'deadline',
] as const;

type Flags = DrainFlags & { readonly state?: string };
type Consent = (question: string) => Promise<boolean>;

/** When no controller acts, the command must do the work itself, and this gives the rules that one would have added. */
export async function drainThroughController(hosts: readonly string[], flags: Flags): Promise<'done' | Rule[]> {
  // Hosts given as flags may be another cluster's. If they are not, the controller's claim keeps the command off.
  if (flags.libvirt ?? flags.xen ?? flags.ganglia ?? flags.prometheus) return [];
  if (flags['dry-run'] && flags.config !== undefined) return [];
  const client = await Client.find(flags);
  if (!client) return [];
  if (flags['dry-run']) throw new InputError('a dry run reads the hosts itself, so it needs --config');
  const { mode, leader } = await client.call<StatusView>('GET', '/status');
  const before = await Promise.all(hosts.map((host) => client.call<HostView>('GET', at`/hosts/${host}`)));
  if (mode === 'observe' && flags.config !== undefined) {
    // The controller must not fill the hosts again if its mode is changed during the maintenance.
    for (const host of hosts) await client.call('POST', at`/hosts/${host}/drain`);
    printLines([`The controller at ${leader} keeps ${hosts.join(', ')} in maintenance until "vmshift return".`]);
    const rules = await client.call<RuleView[]>('GET', '/rules');
    const standing = rules.filter(({ source }) => source !== 'config').map(({ rule }) => rule as Rule);
    return standing.filter((rule) => !('drain' in rule && hosts.includes(rule.drain as string)));
  }
  if (mode === 'observe')
    throw new CommandFailure('the controller is in observe mode. Change that, or give --config to drain without it.');
  const direct = DIRECT_ONLY.find((option) => flags[option] !== undefined);
  if (direct)
    throw new InputError(
      `--${direct} cannot go through the controller. Run "vmshift mode observe" first, and give --config.`,
    );

  const prompt = new Prompt();
  const consent: Consent = async (question) =>
    flags.yes === true || (await prompt.ask(question, new AbortController().signal)) === true;
  try {
    if (
      mode === 'auto' &&
      !(await consent(`The controller is in auto mode, and will empty ${hosts.join(', ')} at once. Go on?`))
    ) {
      throw new CommandFailure('nothing was changed. Add --yes to go on without a question.');
    }
    for (const host of hosts) await client.call('POST', at`/hosts/${host}/drain`);
    printLines([`The controller at ${leader} keeps ${hosts.join(', ')} in maintenance until "vmshift return".`]);
    const status = await follow(client, hosts, consent);
    if (status) await judge(client, hosts, status, flags);
    else {
      for (const { name, maintenance } of before)
        if (!maintenance) await client.call('POST', at`/hosts/${name}/return`);
      throw new CommandFailure(
        'the plan was not approved, so the drain was called off. Add --yes to go on without a question.',
      );
    }
  } finally {
    prompt.close();
  }
  return 'done';
}

/** Resolves once the hosts are empty or the controller does no more, and to nothing if the user declines a plan. */
async function follow(client: Client, hosts: readonly string[], consent: Consent): Promise<StatusView | undefined> {
  let shown: number | undefined;
  let quietFrom: number | undefined;
  for (; ; await delay(POLL_MS)) {
    const status = await client.call<StatusView>('GET', '/status');
    const { plan, rounds, unmet, activity } = status;
    if (shown !== undefined && plan?.id !== shown)
      printLines([planLine(await client.call('GET', at`/plans/${shown}`))]);
    if (plan?.id !== shown) shown = undefined;
    const lists = await Promise.all(hosts.map((host) => client.call<HostListView>('GET', at`/hosts?search=${host}`)));
    const isEmpty = lists.every(
      (list, index) => list.hosts.find(({ name }) => name === hosts[index])?.maintenance !== 'draining',
    );
    if (isEmpty && shown === undefined) return status;
    const blocker = status.alarms.find(({ kind }) => ['claim', 'store', 'monitor'].includes(kind));
    if (blocker || status.mode === 'observe')
      throw new CommandFailure(`the controller cannot act: ${blocker?.message ?? 'it is in observe mode'}`);

    quietFrom = plan ? rounds : (quietFrom ?? rounds);
    const isStuck = rounds > quietFrom + 1 && unmet.some(({ rule }) => rule.startsWith('drain'));
    if (activity === 'idle' && (isStuck || rounds >= quietFrom + QUIET_ROUNDS)) return status;
    if (!plan || plan.id === shown) continue;
    shown = plan.id;
    printLines(planLines(await client.call<PlanDetailView>('GET', at`/plans/${plan.id}`), false));
    if (plan.state !== 'pending') continue;
    if (!(await consent(`Approve plan ${plan.id}?`))) return undefined;
    await client.call('POST', at`/plans/${plan.id}/approve`).catch((error: unknown) => {
      // It went stale while the user read it, and the next one is shown.
      if (!(error instanceof Refused && error.httpStatus === 409)) throw error;
    });
  }
}

async function judge(client: Client, hosts: readonly string[], { shortfall }: StatusView, flags: Flags): Promise<void> {
  const vms = (await client.call<HostListView>('GET', '/hosts')).hosts.flatMap((host) => host.vms);
  const unsafe: string[] = [];
  let isEmpty = true;
  for (const host of hosts) {
    const { state, contents, maintenance } = await client.call<HostDetailView>('GET', at`/hosts/${host}`);
    const { safe, lines } =
      state === 'offline'
        ? { safe: true, lines: [`${host} is powered off.`] }
        : rebootVerdict(host, contents, { hosts: [], vms }, { keepImages: flags['keep-images'], reasons: new Map() });
    printLines(lines);
    if (!safe) unsafe.push(host);
    isEmpty &&= maintenance === 'drained';
  }
  if (unsafe.length === 0) return;
  if (isEmpty || !shortfall) throw new CommandFailure(`do not reboot ${unsafe.join(', ')} yet.`);
  throw new CommandFailure(
    `the drain is incomplete, and the controller keeps trying: ${shortfall.summary}`,
    EXIT[shortfall.outcome],
  );
}

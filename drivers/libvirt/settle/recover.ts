import type { Repair } from '../../../src/plugin/backend/index.ts';
import { attempt } from '../errors.ts';
import type { Survey } from '../monitor/inventory.ts';
import { answeringHosts } from '../monitor/monitor.ts';
import type { Site } from '../site.ts';
import { isUnsettled, settle } from './settle.ts';

/** While no other controller can have acted, a poll of this age spares recovery a reading of its own. */
const POLL_LASTS_MS = 15_000;

/** True if a host that a VM's notes wait for has come back since the survey. */
async function hasAwaitedHostReturned(site: Site, survey: Survey): Promise<boolean> {
  if (survey.problems.size === 0) return false;
  const named = [...survey.vms.values()]
    .flat()
    .flatMap(({ notes: { supersedes, litter = [], sleep } }) => [
      ...(supersedes?.hosts ?? []),
      ...litter.map(({ host }) => host),
      ...(sleep?.phase === 'discarded' ? [sleep.home!] : []),
    ]);
  const awaited = [...new Set(named)].filter((name) => survey.problems.has(name));
  return (await Promise.all(awaited.map((name) => site.host(name).answers()))).includes(true);
}

/** This only picks the VMs to look at. Each is read again before anything is done to it. */
async function surveyForRecovery(site: Site): Promise<Survey> {
  const poll = site.lastPoll;
  site.lastPoll = undefined;
  const isRecent =
    poll && poll.atMs > (site.claim?.sinceMs ?? Infinity) && performance.now() - poll.atMs < POLL_LASTS_MS;
  return isRecent && !(await hasAwaitedHostReturned(site, poll.survey)) ? poll.survey : site.inventory.survey();
}

export async function recover(site: Site, signal?: AbortSignal): Promise<Repair[]> {
  const survey = await surveyForRecovery(site);
  const unsettled = [...survey.vms.values()].filter((copies) => isUnsettled(site, survey, copies));
  const repairs: Repair[] = [];
  for (const vm of new Set(unsettled.map(([{ name }]) => name))) {
    if (signal?.aborted) break;
    const settled = await site.locks.repairing(vm, () => settle(site, vm, { release: true }));
    if (settled?.repair) repairs.push(settled.repair);
  }
  const unswept = answeringHosts(site, survey).filter((host) => !site.swept.has(host));
  for (const host of unswept) site.swept.add(host);
  await Promise.all(unswept.map((host) => attempt(host.ask('closePools'))));
  return repairs;
}

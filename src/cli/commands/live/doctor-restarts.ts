/** What `doctor` says of the protected VMs. */
import type { Config } from '../../../config/schema.ts';
import { protectedNamesOf } from '../../../config/settings.ts';
import type { Planner } from '../../../controller/decide/plan-with-fallbacks.ts';
import { forecastLoss, hostsAtRisk } from '../../../controller/maintenance/restart-forecast.ts';
import type { Cluster, Vm } from '../../../core/cluster.ts';
import { withProtection } from '../../../formats/protection.ts';
import { plan } from '../../../planner/plan.ts';
import type { Backend, Finding } from '../../../plugin/backend/backend.ts';
import { brief, shown } from '../../../rules/input/fault.ts';

const SEARCH_MS = 1500;
/** Past this, a host that lacks N+1 is reported without planning for its VMs one by one. */
const FORECASTS_MS = 20_000;

const planner: Planner = (cluster, goal, options) => plan(cluster, goal, { ...options, maxTimeMs: SEARCH_MS });
const namesOf = (vms: readonly Vm[]): string => brief(vms.map(({ name }) => name));
const finding = (severity: Finding['severity'], message: string, more: Partial<Finding>): Finding => ({
  severity,
  check: 'restart',
  message,
  ...more,
});

function nameFindings(config: Config, { vms }: Cluster): Finding[] {
  const present = new Set(vms.map(({ name }) => name));
  const missing = new Set(protectedNamesOf(config).flatMap((name) => (present.has(name) ? [] : `VM ${shown(name)}`)));
  withProtection(vms, config.ha, (what) => missing.add(what));
  return Array.from(missing, (what) =>
    finding('warning', `"ha" names the ${what}, which the cluster lacks`, {
      fix: 'Correct the name, or take it out of the configuration.',
    }),
  );
}

function fencingFindings({ hosts, power, loop, service }: Config, running: readonly Vm[]): Finding[] {
  const findings = hosts.flatMap(({ name: host, power: own }) => {
    const there = running.filter((vm) => vm.host === host);
    if (there.length === 0 || (own?.fence ?? own?.ipmi ?? power?.fence)) return [];
    return finding('error', `${namesOf(there)} could not restart if ${host} were lost: nothing can fence it`, {
      host,
      fix: `Give ${host} "power.ipmi", or a "power.fence" hook.`,
    });
  });
  const waits = `${namesOf(running)} would wait for "vmshift fence" if a host were lost`;
  if (!loop?.fencing)
    findings.push(finding('error', `${waits}: fencing is off`, { fix: 'Set "loop: { fencing: { after: 2m } }".' }));
  else if (service.mode !== 'auto')
    findings.push(
      finding('warning', `${waits}, unless the controller's mode is auto`, { fix: 'Set "service: { mode: auto }".' }),
    );
  return findings;
}

async function roomFindings(cluster: Cluster, { rules }: Config, running: readonly Vm[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  const endMs = performance.now() + FORECASTS_MS;
  const fix = 'Add a host, free some room, or loosen the rule. An nPlusOne rule keeps the room free.';
  for (const host of hostsAtRisk(cluster, rules)) {
    const there = running.filter((vm) => vm.host === host);
    if (there.length === 0) continue;
    const loss = `if ${host} were lost`;
    if (performance.now() > endMs) {
      findings.push(finding('warning', `${namesOf(there)} may find no room ${loss}`, { host, fix }));
      continue;
    }
    const { stuck, delayed } = await forecastLoss(planner, cluster, rules, host);
    for (const { name: vm } of there) {
      if (stuck.has(vm))
        findings.push(finding('error', `${vm} could not restart ${loss}: ${stuck.get(vm)}`, { vm, host, fix }));
      else if (delayed.includes(vm))
        findings.push(finding('warning', `${vm} would wait for room to be made ${loss}`, { vm, host, fix }));
    }
  }
  return findings;
}

export async function restartFindings(backend: Backend, config: Config, cluster: Cluster): Promise<Finding[]> {
  const guarded = cluster.vms.filter(({ ha }) => ha);
  const findings = nameFindings(config, cluster);
  if (guarded.length === 0) return findings;
  const ofDriver = (await backend.diagnoseRestarts?.(guarded.map(({ name }) => name))) ?? [];
  const faults = ofDriver.filter(({ severity }) => severity !== 'ok');
  for (const { name: vm, autostart } of backend.autostart ? [] : guarded) {
    const message = `${vm} could not restart on another host: it autostarts, and this driver cannot take that over`;
    if (autostart === 'on') faults.push(finding('error', message, { vm, fix: 'Turn its autostart off.' }));
  }
  const bound = new Set(faults.flatMap(({ severity, vm }) => (severity === 'error' ? vm : [])));
  const running = guarded.filter(({ state }) => state === 'running');
  if (running.length > 0) faults.push(...fencingFindings(config, running));
  const free = running.filter(({ name }) => !bound.has(name));
  faults.push(...(await roomFindings(cluster, config, free)));
  const isAtFault = ({ name, host }: Vm): boolean =>
    faults.some((each) => each.severity === 'error' && (each.vm ? each.vm === name : (each.host ?? host) === host));
  const safe = running.filter((vm) => !isAtFault(vm));
  if (safe.length > 0) findings.push(finding('ok', `${namesOf(safe)} could restart if any one host were lost`, {}));
  return [...findings, ...faults];
}

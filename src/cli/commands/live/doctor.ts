import { checkPlan } from '../../../check/check-plan.ts';
import type { Cluster } from '../../../core/cluster.ts';
import type { Finding } from '../../../plugin/backend/backend.ts';
import type { Rule } from '../../../rules/catalogue.ts';
import { compile } from '../../../rules/compile.ts';
import { CommandFailure } from '../../exit.ts';
import { counted } from '../../terminal.ts';
import { restartFindings } from './doctor-restarts.ts';
import type { SourceFlags } from './options.ts';
import { print } from './report.ts';
import { withCluster } from './sources.ts';

type Advice = Omit<Finding, 'check'> & { readonly check: Finding['check'] | 'rules' };

const ORDER = { ok: 0, warning: 1, error: 2 } as const;

export function doctor(flags: SourceFlags & { format: 'text' | 'json' }): Promise<void> {
  return withCluster(flags, async (backend, config) => {
    const findings: Advice[] = await backend.diagnose();
    const isReadable = findings.some(({ severity }) => severity === 'ok');
    const cluster = isReadable && (await backend.monitor.observe());
    if (cluster)
      findings.push(...ruleFindings(config.rules, cluster), ...(await restartFindings(backend, config, cluster)));
    // The worst come last, where they stay in sight.
    findings.sort((a, b) => ORDER[a.severity] - ORDER[b.severity]);
    const count = (severity: Advice['severity']): string =>
      counted(findings.filter((finding) => finding.severity === severity).length, severity);
    if (flags.format === 'json') console.log(JSON.stringify(findings, null, 2));
    else print(...findings.flatMap(linesOf), '', `${count('error')}, ${count('warning')}.`);
    if (findings.some(({ severity }) => severity === 'error'))
      throw new CommandFailure(`the cluster has ${count('error')} to fix.`);
  });
}

/** Neighbours that have the same fix share one line for it. */
function linesOf({ severity, check, message, fix }: Advice, at: number, all: readonly Advice[]): string[] {
  const lead = `${severity.padEnd(8)} ${check.padEnd(12)}`;
  if (!fix || all[at + 1]?.fix === fix) return [`${lead} ${message}`];
  return [
    `${lead} ${message}`,
    `${' '.repeat(lead.length)} ${all[at - 1]?.fix === fix ? 'Fix for each' : 'Fix'}: ${fix}`,
  ];
}

function ruleFindings(rules: readonly Rule[], cluster: Cluster): Advice[] {
  const missing = new Set<string>();
  const problem = compile(cluster, { rules }, 'cost', { live: true, onIgnored: (what) => missing.add(what) });
  const warning = (message: string, fix: string): Advice => ({ severity: 'warning', check: 'rules', message, fix });
  return [
    ...[...missing].map((what) =>
      warning(
        `A rule names the ${what}, which the cluster lacks`,
        'Correct the name, or take it out of the configuration.',
      ),
    ),
    ...checkPlan(problem, { actions: [], barriers: [] }).map(({ rule, message }) =>
      warning(`${rule}: ${message}`, 'Run vmshift apply, which plans the moves that cure this.'),
    ),
  ];
}

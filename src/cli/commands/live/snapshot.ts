import type { Cluster } from '../../../core/cluster.ts';
import { withoutCommonFeatures } from '../../../formats/cluster-file/cpu-features.ts';
import { writeClusterFile } from '../../../formats/cluster-file/write.ts';
import { parseWithRules } from '../../../formats/custom-rules.ts';
import { readSource } from '../../../formats/source.ts';
import { ruleModules } from '../../../plugin/rule/load.ts';
import { isKnownRule, type Rule } from '../../../rules/catalogue.ts';
import { compile } from '../../../rules/compile.ts';
import { isList, isMapping } from '../../../rules/input/values.ts';
import type { ClusterAnswer } from '../../../service/http/command-routes.ts';
import { CommandFailure } from '../../exit.ts';
import { type Connection, withEngine } from './connection.ts';
import type { SourceFlags } from './options.ts';
import { note, unreachableLines } from './report.ts';

/** The cluster read afresh, and the rules in force. It tells of the hosts that cannot be read. */
export async function readLive(engine: Connection['engine'], { config }: SourceFlags): Promise<ClusterAnswer> {
  const { cluster, rules } = await engine.call<ClusterAnswer>('GET', '/cluster', { isSlow: true });
  unreachableLines(cluster).forEach(note);
  if (cluster.vms.length === 0 && cluster.hosts.every(({ state }) => state === 'unreachable'))
    throw new CommandFailure('no host can be read.');
  // A controller's own rules are loaded from the user's configuration, and never on the controller's word.
  if (config !== undefined && !rules.every(isKnownRule)) await parseWithRules(await readSource(config));
  return { cluster, rules };
}

export function snapshot(flags: SourceFlags & { format: 'yaml' | 'json' }): Promise<void> {
  return withEngine('snapshot', flags, false, async ({ engine }) => {
    const { cluster, rules } = await readLive(engine, flags);
    for (const rule of rules.filter((each) => !isKnownRule(each)))
      note(`A ${Object.keys(rule)[0]} rule is left out. To load its definition, give --config.`);
    const kept = rulesThatLoad(rules.filter(isKnownRule), cluster);
    const customRules = ruleModules()
      .filter(({ names }) => kept.some((rule) => names.some((name) => Object.hasOwn(rule, name))))
      .map(({ specifier }) => specifier);
    const shown = flags.format === 'yaml' ? withoutCommonFeatures(cluster) : cluster;
    process.stdout.write(writeClusterFile(shown, { rules: kept, customRules }, flags.format));
  });
}

/** What the rules name and the cluster lacks, such as `VM "db-3"`. */
function danglingNames(rules: readonly Rule[], cluster: Cluster): string[] {
  const names = new Set<string>();
  compile(cluster, { rules }, 'cost', { live: true, onIgnored: (what) => names.add(what) });
  return [...names];
}

/** A cluster file may name only what it lists, so the names of deleted VMs are taken out of the rules. */
function rulesThatLoad(rules: readonly Rule[], cluster: Cluster): readonly Rule[] {
  if (danglingNames(rules, cluster).length === 0) return rules;
  const known = new Set([...cluster.hosts, ...cluster.vms].map(({ name }) => name));
  let emptied = false;
  const pruned = (value: unknown): unknown => {
    if (isMapping(value)) return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, pruned(inner)]));
    if (!isList(value)) return value;
    const kept = value.filter((item) => typeof item !== 'string' || known.has(item)).map(pruned);
    emptied ||= kept.length === 0;
    return kept;
  };
  return rules.flatMap((rule) => {
    const missing = danglingNames([rule], cluster);
    if (missing.length === 0) return rule;
    emptied = false;
    const shorter = pruned(rule) as Rule;
    const loads = !emptied && danglingNames([shorter], cluster).length === 0;
    note(
      `The cluster has no ${missing.join(', ')}, so a ${Object.keys(rule)[0]} rule is ${loads ? 'shortened' : 'left out'}.`,
    );
    return loads ? shorter : [];
  });
}

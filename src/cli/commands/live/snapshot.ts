import type { Cluster } from '../../../core/cluster.ts';
import { writeClusterFile } from '../../../formats/cluster-file/write.ts';
import type { Rule } from '../../../rules/catalogue.ts';
import { compile } from '../../../rules/compile.ts';
import { isList, isMapping } from '../../../rules/input/values.ts';
import type { ClusterAnswer } from '../../../service/http/command-routes.ts';
import { CommandFailure } from '../../exit.ts';
import { type Connection, withEngine } from './connection.ts';
import type { SourceFlags } from './options.ts';
import { note, unreachableLines } from './report.ts';

/** The cluster read afresh, and the rules in force. It tells of the hosts that cannot be read. */
export async function readLive(engine: Connection['engine']): Promise<ClusterAnswer> {
  const { cluster, rules } = await engine.call<ClusterAnswer>('GET', '/cluster', { isSlow: true });
  unreachableLines(cluster).forEach(note);
  if (cluster.vms.length === 0 && cluster.hosts.every(({ state }) => state === 'unreachable'))
    throw new CommandFailure('no host can be read.');
  return { cluster, rules };
}

export function snapshot(flags: SourceFlags & { format: 'yaml' | 'json' }): Promise<void> {
  return withEngine('snapshot', flags, false, async ({ engine }) => {
    const { cluster, rules } = await readLive(engine);
    process.stdout.write(writeClusterFile(cluster, { rules: rulesThatLoad(rules, cluster) }, flags.format));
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

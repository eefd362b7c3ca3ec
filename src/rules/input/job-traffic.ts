import type { Labels } from '../../core/cluster.ts';
import type { Rule } from '../catalogue.ts';
import { Fault, under } from './fault.ts';
import { asPattern, type Flow, type Pattern } from './flows.ts';
import { validateRule } from './validate.ts';
import { asList, asMapping, isList, isMapping } from './values.ts';

/** How some of a job's VMs talk: the fields of a `traffic` rule, with `vms` chosen among the job's own. */
export interface Family {
  /** Default: the whole job. */
  readonly vms?: string | readonly string[] | { readonly labels: Labels };
  readonly pattern?: Pattern;
  readonly columns?: number;
  readonly rate?: string;
  readonly flows?: readonly Flow[];
  readonly weight?: number;
}

function asFamily(value: unknown): Family {
  if (!isMapping(value)) return { pattern: asPattern(value) };
  if (isMapping(value.vms)) under(['vms'], () => asMapping(value.vms, ['labels']));
  try {
    return (validateRule({ traffic: value }) as { traffic: Family }).traffic;
  } catch (error) {
    // The rule's key is the job's own key, which the caller adds.
    throw error instanceof Fault ? new Fault(error.path.slice(1), error.reason) : error;
  }
}

/** A job's `traffic` as it is written: a pattern's name, a family, or a list of either. */
export function asJobTraffic(value: unknown): Family[] {
  return isList(value) ? asList(value, asFamily) : [asFamily(value)];
}

export function trafficRulesOf(job: string, families: readonly Family[] = []): Rule[] {
  return families.map((family) => {
    const { vms, flows } = family;
    if (flows) return { traffic: { name: `job ${job}`, ...family } };
    return {
      traffic: {
        ...family,
        vms: vms === undefined ? { job } : isMapping(vms) ? { job, ...(vms as { labels: Labels }) } : vms,
      },
    };
  });
}

/** The label that tells the answers of the one query apart. */
export const FIELD = 'vmshift_field';

/** What the exporters call a domain's state, and their count of domains. */
const STATES = ['libvirt_domain_info_vstate', 'libvirt_domain_info_state', 'libvirt_domain_state_code'];
const COUNTS = ['libvirt_domains', 'libvirt_domains_number'];

export interface QuerySettings {
  readonly hostLabel: string;
  readonly match: Readonly<Record<string, string>>;
  readonly windowSeconds: number;
}

export type Field = keyof ReturnType<typeof expressions>;

/** One query for everything, so that all figures are of the same instant. Label names must have been checked. */
export function buildQuery(settings: QuerySettings): string {
  return Object.entries(expressions(settings))
    .map(([field, expression]) => `label_replace(${expression}, "${FIELD}", "${field}", "", "")`)
    .join(' or ');
}

function expressions({ hostLabel, match, windowSeconds }: QuerySettings) {
  const matchers = Object.entries(match).map(([label, value]) => `${label}=${JSON.stringify(value)}`);
  const series = (name: string, ...more: string[]): string => `${name}{${[...more, ...matchers].join(',')}}`;
  const window = `[${windowSeconds}s]`;
  // `rate` spreads a series that began within the window, as at a migration, over all of it. `deriv` does not.
  // A counter that was reset or stood at zero is of a VM that has not run here throughout, and gives no figure.
  const rate = (name: string): string => {
    const all = series(name);
    const perSecond = `(rate(${all}${window}) and ${all} offset ${windowSeconds}s) or deriv(${all}${window})`;
    return `((${perSecond}) unless (resets(${all}${window}) > 0 or min_over_time(${all}${window}) == 0))`;
  };
  const anyOf = (names: readonly string[], wrap = (all: string): string => all): string =>
    names.map((name) => wrap(series(name))).join(' or ');
  const perHost = (expression: string): string => `max by (${hostLabel}) (${expression})`;
  const perVm = (expression: string): string => `max by (${hostLabel}, domain) (${expression})`;
  const up = series('libvirt_up');
  return {
    // A failed scrape removes a target's series at once. This keeps its host in view.
    known: perHost(`last_over_time(${up}[1d])`),
    up: perHost(up),
    ageSeconds: `min by (${hostLabel}) (time() - timestamp(${up}))`,
    counted: perHost(anyOf(COUNTS)),
    everCounted: perHost(anyOf(COUNTS, (all) => `last_over_time(${all}[1d])`)),
    cores: `count by (${hostLabel}) (count by (${hostLabel}, cpu) (${series('node_cpu_seconds_total', 'mode="idle"')}))`,
    hostBytes: perHost(series('node_memory_MemTotal_bytes')),
    vcpus: perVm(series('libvirt_domain_info_virtual_cpus')),
    bytes: perVm(series('libvirt_domain_info_maximum_memory_bytes')),
    state: perVm(anyOf(STATES)),
    highestState: perVm(anyOf(STATES, (all) => `max_over_time(${all}${window})`)),
    used: perVm(rate('libvirt_domain_info_cpu_time_seconds_total')),
    // Some exporters give nanoseconds under this name. No vCPU waits for two seconds in one, which shows them up.
    waited: `sum by (${hostLabel}, domain) (max by (${hostLabel}, domain, vcpu) (${rate('libvirt_domain_vcpu_delay_seconds_total')} < 2))`,
  };
}

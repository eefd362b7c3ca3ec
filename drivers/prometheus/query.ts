/** The label that tells the answers of the one query apart. */
export const FIELD = 'vmshift_field';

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
  const rate = (name: string): string => `rate(${series(name)}[${windowSeconds}s])`;
  const perHost = (expression: string): string => `max by (${hostLabel}) (${expression})`;
  const perVm = (expression: string): string => `max by (${hostLabel}, domain) (${expression})`;
  const up = series('libvirt_up');
  return {
    // A failed scrape removes a target's series at once. This keeps its host in view.
    known: perHost(`last_over_time(${up}[1d])`),
    up: perHost(up),
    ageSeconds: `min by (${hostLabel}) (time() - timestamp(${up}))`,
    cores: `count by (${hostLabel}) (count by (${hostLabel}, cpu) (${series('node_cpu_seconds_total', 'mode="idle"')}))`,
    hostBytes: perHost(series('node_memory_MemTotal_bytes')),
    vcpus: perVm(series('libvirt_domain_info_virtual_cpus')),
    bytes: perVm(series('libvirt_domain_info_maximum_memory_bytes')),
    state: perVm(`${series('libvirt_domain_info_vstate')} or ${series('libvirt_domain_info_state')}`),
    used: perVm(rate('libvirt_domain_info_cpu_time_seconds_total')),
    // Some exporters give nanoseconds under this name. No vCPU waits for two seconds in one, which shows them up.
    waited: `sum by (${hostLabel}, domain) (max by (${hostLabel}, domain, vcpu) (${rate('libvirt_domain_vcpu_delay_seconds_total')} < 2))`,
  };
}

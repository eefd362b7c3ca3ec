import { describeMemory, describeNames } from '../../../check/describe.ts';
import type { Capacity, CapacityAnswer, CapacityQuestion, VmSize } from '../../../planner/capacity/capacity.ts';
import { counted, printable, table } from '../../terminal.ts';

function describeSize({ vcpus, memoryMiB, cpu }: VmSize): string {
  return `${counted(vcpus, 'vCPU')}${cpu === undefined ? '' : ` using ${counted(cpu, 'core')},`} and ${describeMemory(memoryMiB)}`;
}

function capacityLines({ more, hosts }: Capacity, size: VmSize | null, isUsual: boolean): string[] {
  const rows = hosts.map(({ name, state, vms, survivable, more: own, limitedBy = '' }) => [
    name,
    state === 'online' ? '' : state,
    `${vms}`,
    survivable ? 'yes' : 'no',
    `${own ?? ''}`,
    state === 'online' ? limitedBy : '',
  ]);
  const atRisk = hosts.filter(({ survivable }) => !survivable);
  const fit = `${counted(more ?? 0, 'more VM')} of ${size && describeSize(size)}${isUsual ? ', the commonest size,' : ''}`;
  return [
    ...table(['Host', 'State', 'VMs', 'Can be lost', 'Room for', 'Limited by'], rows, ['VMs', 'Room for']),
    '',
    ...atRisk.map(({ name, reason }) => printable(`If ${name} fails, ${reason}.`)),
    ...(atRisk.length === 0 ? ['Any one host can be lost.'] : []),
    size ? `${fit} ${more === 1 ? 'fits' : 'fit'}.` : 'To ask how many more VMs fit, give --vcpus and --memory.',
  ];
}

export function capacityText({ size, whatIf, ...now }: CapacityAnswer, question: CapacityQuestion): string {
  const { addHosts = [], removeHosts = [] } = question;
  const lines = capacityLines(now, size, question.size === undefined);
  if (whatIf) {
    const change = [
      ...(addHosts.length > 0
        ? [`with ${counted(addHosts.length, 'more host')} like ${describeNames([...new Set(addHosts)])}`]
        : []),
      ...(removeHosts.length > 0 ? [`without ${describeNames(removeHosts)}`] : []),
    ].join(', and ');
    lines.push('', printable(`W${change.slice(1)}${whatIf.possible ? ':' : `, ${whatIf.fault}.`}`));
    if (whatIf.possible) lines.push(...capacityLines(whatIf, size, false));
  }
  return `${lines.join('\n')}\n`;
}

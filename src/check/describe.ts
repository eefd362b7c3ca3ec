import type { Change } from '../core/plan.ts';
import type { Resource } from '../core/problem.ts';

const MOST_NAMES = 5;

/** A short phrase, such as `migrate db-1 from n1 to n2`. */
export function describeChange(change: Change): string {
  switch (change.kind) {
    case 'powerOn':
      return `power on ${change.host}`;
    case 'powerOff':
      return `power off ${change.host}`;
    case 'start':
      return `start ${change.vm} on ${change.to}`;
    case 'stop':
      return `stop ${change.vm}${change.from === undefined ? '' : ` on ${change.from}`}`;
    default:
      if (change.from === change.to) return `${change.kind} ${change.vm} on ${change.to}`;
      return `${change.kind} ${change.vm} from ${change.from} to ${change.to}`;
  }
}

export function describeMemory(memoryMiB: number): string {
  return memoryMiB % 256 === 0 && memoryMiB >= 1024 ? `${memoryMiB / 1024} GiB` : `${memoryMiB} MiB`;
}

/** An amount in the user's own unit, exactly, so that an excess is never rounded away. */
export function describeAmount({ name, scale }: Pick<Resource, 'name' | 'scale'>, amount: number): string {
  return name === 'memory' ? describeMemory(amount / scale) : `${amount / scale} ${name}`;
}

export function describeNames(names: readonly string[]): string {
  const shown = names.slice(0, MOST_NAMES).join(', ');
  return names.length > MOST_NAMES ? `${shown} and ${names.length - MOST_NAMES} more` : shown;
}

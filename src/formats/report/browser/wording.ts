const twoDigits = (value: number): string => String(value).padStart(2, '0');

export function clockTime(seconds: number): string {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 3600)}:${twoDigits(Math.floor(whole / 60) % 60)}:${twoDigits(whole % 60)}`;
}

export const rounded = (value: number): string => value.toLocaleString('en', { maximumFractionDigits: 2 });

export const memoryText = (mib: number): string => (mib < 1024 ? `${rounded(mib)} MiB` : `${rounded(mib / 1024)} GiB`);

export const counted = (count: number, noun: string): string => `${rounded(count)} ${noun}${count === 1 ? '' : 's'}`;

export const percent = (share: number): string => `${Math.round(100 * share)}%`;

export const resourceName = (name: string): string => (name === 'cpu' ? 'CPU' : name === 'memory' ? 'Memory' : name);

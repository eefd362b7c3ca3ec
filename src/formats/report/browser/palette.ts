/** These read well on both backgrounds. */
export const HUES = {
  blue: '#2f6fdd',
  orange: '#e08a1e',
  green: '#1d9a6c',
  purple: '#8a5cd0',
  red: '#c8453b',
  teal: '#17a2b8',
  brown: '#8a6d3b',
  pink: '#c765ad',
  slate: '#6b7280',
  grey: '#9aa3b2',
} as const;

export const policyColour = (index: number): string => Object.values(HUES)[index % Object.keys(HUES).length];

/** As in theme.css. A chart cannot use its variables, because a saved one must stand alone. */
export interface Palette {
  readonly ink: string;
  readonly quiet: string;
  readonly line: string;
  readonly card: string;
}

export const LIGHT: Palette = { ink: '#1c2430', quiet: '#5f6b7c', line: '#e1e5eb', card: '#ffffff' };
export const DARK: Palette = { ink: '#e4e8ee', quiet: '#9ba6b6', line: '#323a47', card: '#1b212b' };

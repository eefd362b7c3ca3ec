export const REPORT_OPTION = {
  type: 'string',
  requiresArg: true,
  describe: 'Also write a self-contained HTML page to this file',
} as const;

/** What `simulate` and `compare` can write. */
export const RESULT_OPTIONS = {
  format: {
    choices: ['text', 'json', 'csv'],
    default: 'text',
    requiresArg: true,
    describe: 'How to print the results',
  },
  figures: { type: 'string', requiresArg: true, describe: 'Only these figures, such as meanWaitSeconds,energyKWh' },
  report: REPORT_OPTION,
  export: {
    type: 'string',
    requiresArg: true,
    describe: 'Also write JSON and CSV, per job and over time too, in this folder',
  },
} as const;

export interface ResultArguments {
  /** The first, if there are several. */
  readonly seed: number;
  readonly format: 'text' | 'json' | 'csv';
  readonly figures?: string | readonly string[];
  readonly report?: string;
  readonly export?: string;
}

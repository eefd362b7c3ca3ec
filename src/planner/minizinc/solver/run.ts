export type ModelName = 'flow' | 'placement' | 'schedule';

/** The lines of MiniZinc's `--json-stream` that matter here, and the start and end of a run. */
export type Message =
  | { readonly type: 'ready' }
  | { readonly type: 'solution'; readonly output: { readonly json: unknown } }
  | { readonly type: 'statistics'; readonly statistics: { readonly objectiveBound?: number } }
  | { readonly type: 'status'; readonly status: string }
  | { readonly type: 'error'; readonly message: string }
  | { readonly type: 'stdout' | 'stderr'; readonly value: string }
  | { readonly type: 'exit'; readonly code: number };

/** One run of MiniZinc, embedded or native. It ends at once when `signal` aborts. */
export interface Run {
  readonly model: ModelName;
  /** In MiniZinc's data format. */
  readonly data: string;
  /** Called once MiniZinc is ready to start, so that a time limit counts from then. */
  readonly flags: () => string[];
  readonly signal: AbortSignal;
  readonly onMessage: (message: Message) => void;
}

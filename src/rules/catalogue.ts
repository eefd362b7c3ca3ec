/** A rule, written as in a cluster file: `{ spread: ['db-1', 'db-2'] }`. */
export type Rule = Readonly<Record<string, unknown>>;

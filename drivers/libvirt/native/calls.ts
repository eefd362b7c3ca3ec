// Everything that the parent can ask of a host. Each function takes a link first, and plain data otherwise.
export * from './domain-calls.ts';
export * from './file-calls.ts';
export * from './host-calls.ts';
export { cpuSeconds, jobCounters } from './job-calls.ts';
export { dropLease, putLease } from './lease-calls.ts';
export * from './read-calls.ts';
export * from './snapshot-calls.ts';

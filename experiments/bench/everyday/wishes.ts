import { definePolicy, z } from '../../../src/index.ts';

/** Asks for the states that a cluster file wants for its jobs, so that the controller has the file's problem to solve. */
export default definePolicy({
  name: 'wishes',
  options: { jobs: z.record(z.string(), z.enum(['waiting', 'running', 'sleeping', 'terminated'])) },
  decide: ({ options }) => ({ jobs: options.jobs }),
});

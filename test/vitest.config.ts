import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    root: fileURLToPath(new URL('..', import.meta.url)),
    include: [process.env.VMSHIFT_SLOW_TESTS ? 'test/**/*.slow.ts' : 'test/**/*.test.ts'],
    execArgv: ['--import', new URL('support/typescript.mjs', import.meta.url).href],
    // Generous, because tests start real daemons and solvers, and speed is for the benchmarks to judge.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    maxWorkers: 2,
  },
});

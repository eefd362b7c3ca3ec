import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { CommandModule } from 'yargs';
import { InputError } from '../../../core/input-error.ts';
import { siblingModule } from '../../../core/sibling-module.ts';

/** Each one's folder in `experiments`, and the data that it must be given. */
const EXPERIMENTS: Readonly<Record<string, { readonly folder: string; readonly needs?: string }>> = {
  'entropy-cost': { folder: 'papers' },
  'entropy-queue': { folder: 'papers' },
  planetlab: { folder: 'papers', needs: 'a day of PlanetLab traces' },
  'planetlab-balance': { folder: 'papers', needs: 'a day of PlanetLab traces' },
  preemption: { folder: 'papers', needs: 'a trace in the Standard Workload Format' },
  'trace-speed': { folder: 'papers', needs: 'a trace in the Standard Workload Format' },
  vigne: { folder: 'grid' },
  application: { folder: 'grid' },
  traffic: { folder: 'grid' },
  volatile: { folder: 'grid' },
};

export const experimentCommand: CommandModule<object, { readonly name: string; readonly path?: string }> = {
  command: 'experiment <name> [path]',
  describe: 'Rerun a published experiment',
  builder: (yargs) =>
    yargs
      .positional('name', { type: 'string', choices: Object.keys(EXPERIMENTS), demandOption: true })
      .positional('path', { type: 'string', describe: 'The trace, for an experiment that replays one' })
      .example('$0 experiment planetlab 20110303', 'Set consolidate against THR-MMT'),
  async handler({ name, path }) {
    const { folder, needs } = EXPERIMENTS[name];
    if (needs !== undefined && path === undefined)
      throw new InputError(`experiment ${name} needs the path of ${needs}`);
    if (needs === undefined && path !== undefined) throw new InputError(`experiment ${name} reads no file`);
    // An experiment is a program of its own, which uses only the public API.
    const program = siblingModule(import.meta.url, `../../../../experiments/${folder}/${name}`);
    process.argv.splice(1, Infinity, fileURLToPath(program), ...(path === undefined ? [] : [resolve(path)]));
    await import(program.href);
  },
};

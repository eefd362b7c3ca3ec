#!/usr/bin/env node
import { createRequire } from 'node:module';
import yargs from 'yargs';
import { hideBin } from 'yargs/helpers';
import { InputError } from '../core/input-error.ts';
import { capacityCommand } from './commands/capacity/capacity.ts';
import { checkCommand } from './commands/check/check.ts';
import { compareCommand } from './commands/simulate/compare.ts';
import { CommandFailure, EXIT } from './exit.ts';
import { initCommand } from './commands/init/init.ts';
import { liveCommands } from './commands/live/commands.ts';
import { planCommand } from './commands/plan/plan.ts';
import { schemaCommand } from './commands/schema/schema.ts';
import { serviceCommands } from './commands/service/commands.ts';
import { experimentCommand } from './commands/simulate/experiment.ts';
import { simulateCommand } from './commands/simulate/simulate.ts';
import { vmCommands } from './commands/vms/commands.ts';
import { printable, tolerateClosedPipes } from './terminal.ts';

interface YargsInternals {
  getInternalMethods(): { getUsageInstance(): { cacheHelpMessage: () => void } };
}

const { version } = createRequire(import.meta.url)('vmshift/package.json') as { version: string };

// Each command's file declares only its options, and imports what does the work once it is chosen.
const parser = yargs(hideBin(process.argv))
  .scriptName('vmshift')
  .usage('$0 <command>\n\nPlans and carries out cluster-wide context switches of virtual machines.')
  .command(planCommand)
  .command(checkCommand)
  .command(capacityCommand)
  .command(simulateCommand)
  .command(compareCommand)
  .command(experimentCommand)
  .command(initCommand)
  .command(vmCommands)
  .command(liveCommands)
  .command(serviceCommands)
  .command(schemaCommand)
  .completion('completion', 'Print a completion script for bash or zsh')
  .demandCommand(1, 'Name a command.')
  .recommendCommands()
  .strict()
  .locale('en')
  .version(version)
  .alias('help', 'h')
  .wrap(Math.min(process.stdout.columns || 100, 120))
  .epilogue('Run vmshift <command> --help for its options.')
  .fail((message, error) => {
    throw message ? new InputError(`${message}\nSee vmshift --help.`) : error;
  });

// yargs lays out a command's help before it has even failed, which takes 20 ms, and `fail` above never shows it.
(parser as unknown as YargsInternals).getInternalMethods().getUsageInstance().cacheHelpMessage = (): void => {};

tolerateClosedPipes();
try {
  await parser.parseAsync();
} catch (error) {
  const message = error instanceof Error ? error.message : String(error);
  console.error(`vmshift: ${message.split('\n').map(printable).join('\n')}`);
  if (process.env.VMSHIFT_DEBUG) console.error(error);
  if (error instanceof CommandFailure) process.exitCode = error.status;
  else process.exitCode = error instanceof InputError ? EXIT.badInput : EXIT.failed;
}
// Once all is written and closed, this spares Node taking a large heap apart. A plug-in that listens too may have work left.
process.prependOnceListener('beforeExit', () => {
  if (process.listenerCount('beforeExit') === 0) process.exit();
});

#!/usr/bin/env node
import yargs from 'yargs';
import { hideBin } from 'yargs/helpers';
import { InputError } from '../core/input-error.ts';
import { CommandFailure, EXIT } from './exit.ts';

// Each command's file declares only its options, and imports what does the work once it is chosen.
const parser = yargs(hideBin(process.argv))
  .scriptName('vmshift')
  .demandCommand(1, 'Name a command.')
  .strict()
  .fail((message, error) => {
    throw message ? new InputError(`${message}\nSee vmshift --help.`) : error;
  });

try {
  await parser.parseAsync();
} catch (error) {
  console.error(`vmshift: ${error instanceof Error ? error.message : String(error)}`);
  if (process.env.VMSHIFT_DEBUG) console.error(error);
  if (error instanceof CommandFailure) process.exitCode = error.status;
  else process.exitCode = error instanceof InputError ? EXIT.badInput : EXIT.failed;
}

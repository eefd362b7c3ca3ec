#!/usr/bin/env node
import yargs from 'yargs';
import { hideBin } from 'yargs/helpers';
import { InputError } from '../core/input-error.ts';
import { CommandFailure, EXIT } from './exit.ts';
import { printable, tolerateClosedPipes } from './terminal.ts';

// Each command's file declares only its options, and imports what does the work once it is chosen.
const parser = yargs(hideBin(process.argv))
  .scriptName('vmshift')
  .demandCommand(1, 'Name a command.')
  .strict()
  .fail((message, error) => {
    throw message ? new InputError(`${message}\nSee vmshift --help.`) : error;
  });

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

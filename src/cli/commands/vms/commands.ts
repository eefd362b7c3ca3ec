/** The everyday commands on single VMs. They work with or without a controller. */
import type { Argv } from 'yargs';
import { command, format } from '../live/commands.ts';
import { ACTING_OPTIONS, DRAIN_OPTIONS, ENGINE_OPTIONS } from '../live/options.ts';

const LOOKING_OPTIONS = { ...ENGINE_OPTIONS, format: format('text', 'json') };
const name = (describe: string) => ({ type: 'string', demandOption: true, describe }) as const;
const names = (describe: string) => ({ ...name(describe), array: true }) as const;

export const vmCommands = [
  command(
    'vms [search]',
    'List the VMs, and where they run',
    (parser: Argv) =>
      parser
        .positional('search', { type: 'string', describe: "A part of a VM's name, or of its host's" })
        .options(LOOKING_OPTIONS),
    async () => (await import('./look.ts')).vms,
  ),
  command(
    'why <vm>',
    'Show where a VM may run, why not elsewhere, and how it has moved',
    (parser: Argv) => parser.positional('vm', name("The VM's name")).options(LOOKING_OPTIONS),
    async () => (await import('./look.ts')).why,
  ),
  command(
    'migrate <vm> [host]',
    'Move a VM, and make room for it if need be',
    (parser: Argv) =>
      parser
        .positional('vm', name("The VM's name"))
        .positional('host', { type: 'string', defaultDescription: 'one that the planner picks' })
        .options({ ...ACTING_OPTIONS, 'allow-cpu-overload': DRAIN_OPTIONS['allow-cpu-overload'] }),
    async () => (await import('./change.ts')).migrate,
  ),
  command(
    'start <vms..>',
    'Start or resume VMs, under the rules',
    (parser: Argv) => parser.positional('vms', names('Each as VM or VM@HOST')).options(ACTING_OPTIONS),
    async () => (await import('./change.ts')).start,
  ),
  command(
    'stop <vms..>',
    'Shut VMs down',
    (parser: Argv) => parser.positional('vms', names("The VMs' names")).options(ACTING_OPTIONS),
    async () => (await import('./change.ts')).stop,
  ),
  command(
    'bring-back <host> [vms..]',
    'Move VMs back to a host after its maintenance',
    (parser: Argv) =>
      parser
        .positional('host', name("The host's name"))
        .positional('vms', { type: 'string', array: true, defaultDescription: 'those that the controller saw leave' })
        .options(ACTING_OPTIONS),
    async () => (await import('./change.ts')).bringBack,
  ),
];

/** The controller, and its clients. */
import type { Argv, CommandModule } from 'yargs';
import { InputError } from '../../../core/input-error.ts';

const MODES = ['observe', 'recommend', 'auto'] as const;

const value = (describe: string) => ({ type: 'string', requiresArg: true, describe }) as const;
const word = (describe: string) => ({ type: 'string', demandOption: true, describe }) as const;
const whole = (option: string, least: number, most: number, describe: string) => ({
  ...value(describe),
  coerce(written: string): number {
    if (/^\d+$/.test(written) && Number(written) >= least && Number(written) <= most) return Number(written);
    throw new InputError(`--${option}: "${written}" is not a whole number from ${least} to ${most}`);
  },
});

const PLACE_OPTIONS = {
  config: value("The controller's configuration file"),
  state: {
    ...value("The controller's state directory"),
    defaultDescription: 'service.state, or ~/.local/state/vmshift',
  },
};

const common = (parser: Argv) =>
  parser
    .options({
      ...PLACE_OPTIONS,
      format: {
        choices: ['text', 'json'] as const,
        default: 'text' as const,
        requiresArg: true,
        describe: 'How to print the answer',
      },
    })
    .check(
      (flags) =>
        ['config', 'state', 'format'].every((name) => !Array.isArray(flags[name])) || 'An option is given twice.',
    )
    .epilogue('It calls the controller at VMSHIFT_URL with VMSHIFT_TOKEN, or else the one that runs on this machine.');

type Common = ReturnType<typeof common>;
type Requests = typeof import('./requests.ts');

function client<Flags>(
  command: string,
  describe: string,
  builder: (parser: Common) => Argv<Flags>,
  run: (requests: Requests, flags: NoInfer<Flags>) => Promise<void>,
): CommandModule {
  return {
    command,
    describe,
    builder: (parser) => builder(common(parser)),
    handler: async (flags) => run(await import('./requests.ts'), flags as Flags),
  };
}

const plain = (parser: Common): Common => parser;
const job = (parser: Common) => parser.positional('job', word("The job's name"));
const group = (parser: Common) => job(parser).positional('group', word("The group's name"));
const plan = (parser: Common) => parser.positional('plan', word("The plan's number"));
// Without nargs, yargs takes a lone dash for an option.
const file = (parser: Common, describe: string) => parser.positional('file', word(describe)).nargs('file', 1);
const backupFile = (parser: Common) =>
  file(parser, 'The backup, or -').option('demo', { type: 'boolean', describe: "The demo's state" });

const serveOptions = (parser: Argv) =>
  parser
    .parserConfiguration({ 'duplicate-arguments-array': false })
    .options({
      ...PLACE_OPTIONS,
      demo: { type: 'boolean', describe: 'Run on a simulated cluster' },
      port: { ...whole('port', 0, 65_535, 'The port to listen on; 0 takes a free one'), defaultDescription: '7717' },
      mode: {
        choices: MODES,
        requiresArg: true,
        describe: "Replaces the configuration's",
        defaultDescription: 'recommend; auto in the demo',
      },
      hosts: { ...whole('hosts', 1, 10_000, "The demo's hosts"), implies: 'demo', defaultDescription: '8' },
      speed: {
        ...whole('speed', 1, 100_000, "How many times faster the demo's cluster runs"),
        implies: 'demo',
        defaultDescription: '1',
      },
    })
    .epilogue(
      "VMSHIFT_TOKEN, if set, is the operator's token. SIGHUP reloads the configuration, and SIGTERM stops cleanly.",
    );

export const serviceCommands: CommandModule[] = [
  {
    command: 'serve',
    describe: 'Run the controller',
    builder: serveOptions,
    handler: async (flags) =>
      (await import('./serve.ts')).serve(flags as Awaited<ReturnType<typeof serveOptions>['argv']>),
  },
  client('status', 'Show what the controller is doing', plain, (requests, flags) => requests.status(flags)),
  client(
    'submit <file>',
    'Submit a job, an application or an array',
    (parser) => file(parser, 'A job file, or -').option('key', value('Submissions with the same key make one job')),
    (requests, flags) => requests.submit(flags),
  ),
  client(
    'jobs [job]',
    'List the jobs, or inspect one',
    (parser) =>
      parser.positional('job', { type: 'string' }).option('only', value('States to list, such as waiting,sleeping')),
    (requests, flags) => requests.jobs(flags),
  ),
  client('hold <job>', 'Keep a job waiting, or suspend it', job, (requests, flags) =>
    requests.changeJob('hold', flags),
  ),
  client('release <job>', 'Let a held job run, or renew its retries', job, (requests, flags) =>
    requests.changeJob('release', flags),
  ),
  client(
    'prioritise <job> <priority>',
    "Change a job's priority",
    (parser) =>
      job(parser).positional('priority', { type: 'number', demandOption: true, describe: 'Higher goes first' }),
    (requests, flags) => requests.prioritise(flags),
  ),
  client('cancel <job>', 'End a job', job, (requests, flags) => requests.changeJob('cancel', flags)),
  client(
    'resize <job> <group> <count>',
    "Grow or shrink an application's group",
    (parser) => group(parser).positional('count', { ...whole('count', 0, 10_000, 'Its new size'), demandOption: true }),
    (requests, flags) => requests.tellGroup('resize', flags),
  ),
  client('ready <job> <group>', "Signal that an application's group is ready", group, (requests, flags) =>
    requests.tellGroup('ready', flags),
  ),
  client(
    'arrays [array]',
    'List the arrays, or the tasks of one',
    (parser) =>
      parser
        .positional('array', { type: 'string' })
        .option('cancel', { type: 'boolean', implies: 'array', describe: 'End the tasks that have not ended' })
        .option('remove', {
          type: 'boolean',
          implies: 'array',
          conflicts: 'cancel',
          describe: 'Forget an array that has ended, with its results',
        }),
    (requests, flags) => requests.arrays(flags),
  ),
  client(
    'results <array>',
    "Collect the exit statuses and results of an array's tasks",
    (parser) =>
      parser
        .positional('array', word("The array's name"))
        .option('out', value("Write each completed task's result to a file in this folder, named by its number"))
        .option('wait', { type: 'boolean', describe: 'First wait until every task has ended' }),
    async (_, flags) => (await import('./results.ts')).results(flags),
  ),
  client(
    'fence <host>',
    'Cut the power of an unreachable host, so that its jobs and protected VMs can restart',
    (parser) => parser.positional('host', word("The host's name")),
    (requests, flags) => requests.fence(flags),
  ),
  client(
    'plans [plan]',
    "List the controller's plans, or show one",
    (parser) => parser.positional('plan', { type: 'string' }),
    (requests, flags) => requests.plans(flags),
  ),
  client('approve <plan>', 'Carry out a pending plan', plan, (requests, flags) => requests.decide('approve', flags)),
  client('reject <plan>', 'Drop a pending plan', plan, (requests, flags) => requests.decide('reject', flags)),
  client('abort <plan>', 'Stop a plan that is under way, and cancel its migrations', plan, (requests, flags) =>
    requests.decide('abort', flags),
  ),
  client(
    'history',
    'List what has happened besides the plans: losses, fences, alarms and changes by hand',
    plain,
    (requests, flags) => requests.history(flags),
  ),
  client(
    'dismiss <vm>',
    'End the alarm for a lost VM that is to stay stopped',
    (parser) => parser.positional('vm', word("The VM's name")),
    (requests, flags) => requests.dismiss(flags),
  ),
  client(
    'hosts [host]',
    "List the controller's hosts, or inspect one",
    (parser) => parser.positional('host', { type: 'string' }),
    (requests, flags) => requests.hosts(flags),
  ),
  client(
    'return <hosts..>',
    'End the maintenance of drained hosts',
    (parser) => parser.positional('hosts', { type: 'string', array: true, demandOption: true }),
    (requests, flags) => requests.giveBack(flags),
  ),
  client(
    'rules [name]',
    "List the controller's rules, or set or remove one",
    (parser) =>
      parser.positional('name', { type: 'string' }).options({
        set: { ...value('A file that holds one rule, or -'), nargs: 1 },
        remove: { type: 'boolean', conflicts: 'set', describe: 'Remove the rule' },
      }),
    (requests, flags) => requests.rules(flags),
  ),
  client('templates', 'List the templates that jobs can name', plain, (requests, flags) => requests.templates(flags)),
  client(
    'mode <mode>',
    "Change the controller's mode",
    (parser) => parser.positional('mode', { choices: MODES, demandOption: true }),
    (requests, flags) => requests.mode(flags),
  ),
  client('events', "Follow the controller's jobs, plans and actions", plain, (requests, flags) =>
    requests.events(flags),
  ),
  client('backup <file>', "Save the controller's state", backupFile, async (_, flags) =>
    (await import('./backup.ts')).backup(flags),
  ),
  client('restore <file>', 'Load a backup into an empty state', backupFile, async (_, flags) =>
    (await import('./backup.ts')).restore(flags),
  ),
  client(
    'accept',
    'Show how a restored backup differs from the hosts, and let the controller act on it',
    (parser) =>
      parser.options({
        forget: { type: 'string', array: true, nargs: 1, describe: 'Drop this job, and leave its VMs as they are' },
        yes: { type: 'boolean', alias: 'y', describe: 'Accept it without a question' },
      }),
    async (_, flags) => (await import('./backup.ts')).accept(flags),
  ),
];

/** What each client command asks of the controller, and what it prints. */
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { InputError } from '../../../core/input-error.ts';
import { formatMemory } from '../../../core/units.ts';
import { inFile, parseData } from '../../../formats/data-file.ts';
import { ruleSchema } from '../../../formats/schemas.ts';
import { MIB, readSource } from '../../../formats/source.ts';
import { withMatrices } from '../../../formats/traffic-matrix.ts';
import { validate } from '../../../formats/validate.ts';
import { arraySpecSchema, jobSpecSchema } from '../../../service/job-file.ts';
import { isKnownRule } from '../../../rules/catalogue.ts';
import { isMapping } from '../../../rules/input/values.ts';
import type * as views from '../../../service/views/schemas.ts';
import { printable, table } from '../../terminal.ts';
import { at, Client } from './client.ts';
import type { PlaceFlags } from './places.ts';
import * as text from './text.ts';

export interface ClientFlags extends PlaceFlags {
  readonly format?: 'text' | 'json';
}

type Flags<Own> = ClientFlags & Own;

const EVERYTHING = 'limit=1000000';

export function printLines(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

export function show<T>({ format }: ClientFlags, answer: T, lines: (answer: T) => string | string[]): void {
  if (format === 'json') process.stdout.write(`${JSON.stringify(answer, undefined, 2)}\n`);
  else printLines([lines(answer)].flat());
}

async function call<T>(flags: ClientFlags, method: string, path: string, body?: unknown): Promise<T> {
  return (await Client.require(flags)).call<T>(method, path, { body });
}

/** The file is checked here, where a fault can be given its line, and is sent as it was written. */
async function readChecked(
  file: string,
  schemaFor: (data: unknown) => Parameters<typeof validate>[0],
): Promise<unknown> {
  const source = await readSource(file, MIB);
  return inFile(source, () => {
    const data = withMatrices(parseData(source), source);
    validate(schemaFor(data), data);
    return data;
  });
}

export async function submit(flags: Flags<{ file: string; key?: string }>): Promise<void> {
  const { key = randomUUID() } = flags;
  if (!/^[!-~]+$/.test(key)) throw new InputError('--key takes printable ASCII, without spaces');
  const isArray = (data: unknown): boolean => isMapping(data) && 'tasks' in data;
  const body = await readChecked(flags.file, (data) => (isArray(data) ? arraySpecSchema : jobSpecSchema));
  const client = await Client.require(flags);
  if (isArray(body)) show(flags, await client.call<views.ArrayView>('POST', '/arrays', { body, key }), text.arrayLine);
  else show(flags, await client.call<views.JobView>('POST', '/jobs', { body, key }), text.jobLine);
}

export async function tellGroup(
  verb: 'resize' | 'ready',
  flags: Flags<{ job: string; group: string; count?: number }>,
): Promise<void> {
  const { job, group, count } = flags;
  show(
    flags,
    await call<views.JobDetailView>(flags, 'POST', at`/jobs/${job}/${verb}`, { group, count }),
    text.groupsLines,
  );
}

export async function arrays(flags: Flags<{ array?: string; cancel?: boolean; remove?: boolean }>): Promise<void> {
  const { array, cancel, remove } = flags;
  if (array === undefined) {
    const all = await call<views.ArrayView[]>(flags, 'GET', '/arrays');
    show(flags, all, () => (all.length > 0 ? all.map(text.arrayLine) : 'There are no arrays.'));
  } else if (remove) show(flags, await call(flags, 'DELETE', at`/arrays/${array}`), () => `Array ${array} is removed.`);
  else if (cancel) show(flags, await call<views.ArrayView>(flags, 'POST', at`/arrays/${array}/cancel`), text.arrayLine);
  else show(flags, await call<views.ArrayDetailView>(flags, 'GET', at`/arrays/${array}`), text.arrayLines);
}

export async function fence(flags: Flags<{ host: string }>): Promise<void> {
  const host = await call<views.HostView>(flags, 'POST', at`/hosts/${flags.host}/fence`);
  show(flags, host, ({ name }) => `${name} is to be fenced. It is offline once that is done; see "vmshift status".`);
}

export async function jobs(flags: Flags<{ job?: string; only?: string }>): Promise<void> {
  if (flags.job !== undefined)
    return show(flags, await call<views.JobDetailView>(flags, 'GET', at`/jobs/${flags.job}`), text.jobLines);
  const filter = flags.only === undefined ? '' : at`&state=${flags.only}`;
  show(flags, (await call<views.JobListView>(flags, 'GET', `/jobs?${EVERYTHING}${filter}`)).jobs, text.jobsLines);
}

export async function changeJob(verb: 'hold' | 'release' | 'cancel', flags: Flags<{ job: string }>): Promise<void> {
  show(flags, await call<views.JobView>(flags, 'POST', at`/jobs/${flags.job}/${verb}`), text.jobLine);
}

export async function prioritise(flags: Flags<{ job: string; priority: number }>): Promise<void> {
  if (Number.isNaN(flags.priority)) throw new InputError('a priority is a number');
  const job = await call<views.JobView>(flags, 'PUT', at`/jobs/${flags.job}/priority`, { priority: flags.priority });
  show(flags, job, ({ name, priority }) => `Job ${name} has priority ${priority}.`);
}

export async function status(flags: ClientFlags): Promise<void> {
  show(flags, await call<views.StatusView>(flags, 'GET', '/status'), text.statusLines);
}

export async function plans(flags: Flags<{ plan?: string }>): Promise<void> {
  if (flags.plan !== undefined)
    show(flags, await call<views.PlanDetailView>(flags, 'GET', at`/plans/${flags.plan}`), text.planLines);
  else show(flags, (await call<views.PlanListView>(flags, 'GET', '/plans')).plans, text.plansLines);
}

export async function decide(verb: 'approve' | 'reject' | 'abort', flags: Flags<{ plan: string }>): Promise<void> {
  show(flags, await call<views.PlanView>(flags, 'POST', at`/plans/${flags.plan}/${verb}`), text.planLine);
}

export async function history(flags: ClientFlags): Promise<void> {
  const notices = await call<views.NoticeView[]>(flags, 'GET', `/history?${EVERYTHING}`);
  show(flags, notices, () =>
    notices.length > 0 ? notices.toReversed().map(text.noticeLine) : 'Nothing has happened.',
  );
}

export async function dismiss(flags: Flags<{ vm: string }>): Promise<void> {
  show(
    flags,
    await call(flags, 'POST', at`/vms/${flags.vm}/dismiss`),
    () => `${flags.vm} stays stopped, without an alarm.`,
  );
}

export async function hosts(flags: Flags<{ host?: string }>): Promise<void> {
  if (flags.host !== undefined)
    show(flags, await call<views.HostDetailView>(flags, 'GET', at`/hosts/${flags.host}`), text.hostLines);
  else show(flags, (await call<views.HostListView>(flags, 'GET', '/hosts')).hosts, text.hostsLines);
}

export async function giveBack(flags: Flags<{ hosts: string[] }>): Promise<void> {
  const returned: { name: string }[] = [];
  for (const host of flags.hosts) returned.push(await call(flags, 'POST', at`/hosts/${host}/return`));
  show(flags, returned, (all) => all.map(({ name }) => `${name} is in service.`));
}

/** The controller may have a rule of its own by a name that is unknown here. */
const schemaOfRule = (data: unknown): z.ZodType => (isMapping(data) && !isKnownRule(data) ? z.unknown() : ruleSchema);

export async function rules(flags: Flags<{ name?: string; set?: string; remove?: boolean }>): Promise<void> {
  const { name, set, remove } = flags;
  if ((name === undefined) !== (set === undefined && !remove))
    throw new InputError("a rule's name goes with --set FILE or --remove");
  if (set !== undefined) await call(flags, 'PUT', at`/rules/${name!}`, await readChecked(set, schemaOfRule));
  else if (remove) await call(flags, 'DELETE', at`/rules/${name!}`);
  show(flags, await call<views.RuleView[]>(flags, 'GET', '/rules'), text.rulesLines);
}

export async function templates(flags: ClientFlags): Promise<void> {
  const all = await call<{ name: string; vcpus: number; memoryMiB: number }[]>(flags, 'GET', '/templates');
  const rows = all.map(({ name, vcpus, memoryMiB }) => [name, String(vcpus), formatMemory(memoryMiB)]);
  show(flags, all, () => (rows.length > 0 ? table(['TEMPLATE', 'VCPUS', 'MEMORY'], rows) : 'There are no templates.'));
}

export async function mode(flags: Flags<{ mode: views.Mode }>): Promise<void> {
  show(
    flags,
    await call<views.StatusView>(flags, 'PUT', '/mode', { mode: flags.mode }),
    (now) => `The mode is ${now.mode}.`,
  );
}

export async function events(flags: ClientFlags): Promise<void> {
  for await (const event of (await Client.require(flags)).events()) {
    // Its reader has gone, as `head` does.
    if (!process.stdout.writable) return;
    if (flags.format === 'json') process.stdout.write(`${JSON.stringify(event)}\n`);
    else printLines([text.eventLine(event) ?? []].flat());
  }
}

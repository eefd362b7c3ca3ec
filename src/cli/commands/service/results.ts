import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { ArrayDetailView, ResultListView } from '../../../service/views/schemas.ts';
import { CommandFailure } from '../../exit.ts';
import { counted, table } from '../../terminal.ts';
import { at, Client } from './client.ts';
import { type ClientFlags, show } from './requests.ts';

const POLL_MS = 1000;
const PREVIEW_CHARACTERS = 60;

type Result = ResultListView['results'][number];

const bytesOf = ({ result = '', encoding }: Result): Buffer => Buffer.from(result, encoding);

function rowOf(each: Result): string[] {
  const { task, state, exitStatus = '', tries, parameters } = each;
  const bytes = bytesOf(each);
  const text = String(bytes).trim();
  const isShort = text.length <= PREVIEW_CHARACTERS && !/[\p{Cc}\uFFFD]/u.test(text);
  const written = Object.entries(parameters).map((parameter) => parameter.join('='));
  return [task, state, exitStatus, tries || '', written.join(' '), isShort ? text : counted(bytes.length, 'byte')].map(
    String,
  );
}

/** It fails unless every task has completed, so that a script never takes a part for the whole. */
export async function results(flags: ClientFlags & { array: string; out?: string; wait?: boolean }): Promise<void> {
  const { array, out, wait } = flags;
  const client = await Client.require(flags);
  for (; wait; await delay(POLL_MS)) {
    const { counts } = await client.call<ArrayDetailView>('GET', at`/arrays/${array}`);
    if (counts.waiting + counts.running + counts.sleeping === 0) break;
  }
  const all: Result[] = [];
  for (let total = 1; all.length < total;) {
    const page = await client.call<ResultListView>('GET', at`/arrays/${array}/results?offset=${String(all.length)}`);
    total = page.total;
    all.push(...page.results);
  }
  const completed = all.filter(({ state }) => state === 'completed');
  if (out !== undefined) {
    await mkdir(out, { recursive: true });
    for (const each of completed)
      if (each.exitStatus === 0) await writeFile(join(out, String(each.task)), bytesOf(each));
  }
  show(flags, all, () => table(['TASK', 'STATE', 'EXIT', 'TRIES', 'PARAMETERS', 'RESULT'], all.map(rowOf)));
  if (completed.length < all.length)
    throw new CommandFailure(`only ${completed.length} of ${counted(all.length, 'task')} completed.`);
}

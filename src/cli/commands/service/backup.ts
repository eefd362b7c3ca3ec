import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { messageOf } from '../../../controller/clock.ts';
import { readSource } from '../../../formats/source.ts';
import { type Backup, backUp, parseBackup, restore as restoreInto } from '../../../service/store/backup.ts';
import type { Store } from '../../../service/store/store.ts';
import type { RestoreView } from '../../../service/views/schemas.ts';
import { CommandFailure } from '../../exit.ts';
import { counted } from '../../terminal.ts';
import { Prompt } from '../live/prompt.ts';
import { Client } from './client.ts';
import { stateDirectory } from './places.ts';
import { type ClientFlags, printLines, show } from './requests.ts';
import { databasePath, openStore, readConfiguration, type SetupFlags } from './setup.ts';

type Flags = ClientFlags & SetupFlags & { readonly file: string };

const LEAD_MS = 10_000;

async function withStore<T>(flags: Flags, mayCreate: boolean, work: (store: Store) => Promise<T>): Promise<T> {
  const config = await readConfiguration(flags);
  const directory = stateDirectory(flags, config.service.state);
  if (mayCreate) mkdirSync(directory, { recursive: true, mode: 0o700 });
  else if (!config.service.etcd && !existsSync(databasePath(flags, directory))) {
    throw new CommandFailure(`no controller was found, and there is no ${databasePath(flags, directory)}`);
  }
  const store = await openStore(flags, config, directory);
  return work(store).finally(() => store.close());
}

function report(flags: Flags, { records }: Backup, verb: string): void {
  const jobs = records.filter(([key]) => key.startsWith('jobs/')).length;
  show(
    flags,
    { file: flags.file, records: records.length, jobs },
    () => `${verb} ${flags.file}: ${counted(jobs, 'job')}, ${counted(records.length, 'record')} in all.`,
  );
}

/** Through the controller if one is running, and otherwise from its store. */
export async function backup(flags: Flags): Promise<void> {
  const client = await Client.find(flags);
  const taken = client ? await client.call<Backup>('GET', '/backup') : await withStore(flags, false, backUp);
  const text = `${JSON.stringify(taken)}\n`;
  if (flags.file === '-') return void process.stdout.write(text);
  // The last good backup stays until this one is whole.
  const draft = `${flags.file}.${process.pid}.new`;
  try {
    writeFileSync(draft, text, { mode: 0o600, flush: true });
    renameSync(draft, flags.file);
  } catch (error) {
    rmSync(draft, { force: true });
    throw new CommandFailure(`cannot write ${flags.file}: ${messageOf(error)}`);
  }
  report(flags, taken, 'Wrote');
}

export async function restore(flags: Flags): Promise<void> {
  const { text, name } = await readSource(flags.file);
  const taken = parseBackup(text, name);
  const place = await withStore(flags, true, async (store) => {
    await restoreInto(store, taken, AbortSignal.timeout(LEAD_MS));
    return store.place;
  });
  report(flags, taken, `Restored ${place} from`);
  if (flags.format !== 'json')
    printLines(['Start the controller. It does nothing until you have run "vmshift accept".']);
}

export async function accept(
  flags: ClientFlags & { readonly forget?: string[]; readonly yes?: boolean },
): Promise<void> {
  const { forget = [] } = flags;
  const client = await Client.require(flags);
  const view = await client.call<RestoreView>('GET', '/restore', { isSlow: true });
  const differences = view.differences.filter(({ job }) => !forget.includes(job!));
  show(flags, { ...view, differences }, () => {
    if (!view.awaited) return 'No restored backup awaits acceptance.';
    if (differences.length === 0) return 'The hosts are as the backup has them.';
    const advice =
      'Before you accept it, you can cancel or hold jobs and drain hosts. --forget JOB drops a job and leaves its VMs alone.';
    return ['The backup differs from the hosts:', ...differences.map(({ message }) => `  ${message}`), advice];
  });
  if (!view.awaited) return;
  const prompt = new Prompt();
  const isAgreed =
    flags.yes ||
    (await prompt
      .ask('Let the controller act on this backup?', new AbortController().signal)
      .finally(() => prompt.close()));
  if (!isAgreed) throw new CommandFailure('nothing was changed. To go ahead without a question, add --yes.');
  await client.call('POST', '/restore/accept', { body: { forget } });
  if (flags.format !== 'json') printLines(['The backup is accepted.']);
}

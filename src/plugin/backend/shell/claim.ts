import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import type { Claim } from '../backend.ts';
import { claimHosts, type Hold } from '../claims.ts';
import { type Script, sh } from './quote.ts';
import { lastWords, shellCommand, type ShellHost, type SshSettings } from './run.ts';

const HEARTBEAT_MS = 15_000;
const LEASE_SECONDS = 90;
const ANSWER_MS = 30_000;

export const lockDirectoryOf = (settings?: SshSettings): string => settings?.lockDirectory ?? '/run/lock/vmshift';

/** It exits unless the host can lock there. */
export function enterLockDirectory(settings?: SshSettings): Script {
  const directory = lockDirectoryOf(settings);
  return sh`{
  mkdir -m 777 ${directory} 2>/dev/null
  [ ! -L ${directory} ] && cd ${directory} && [ -r . ] || { echo cannot lock ${directory} >&2; exit 1; }
  command -v flock >/dev/null || { echo flock is not installed >&2; exit 1; }
}`;
}

/** Locks a directory on each host, for as long as heartbeats reach the shell that holds it. */
export function claimOverShell(
  hosts: readonly ShellHost[],
  holder: string,
  settings: SshSettings = {},
): Promise<Claim> {
  const byName = new Map(hosts.map((host) => [host.name, host]));
  // The holder's name is the target of a link, so that nothing is written through a file that another user put there.
  // A holder that has just ended gets a second to let go. This same claim, on a machine that is two hosts, will not.
  const claim = randomUUID();
  const script = sh`{
  ${enterLockDirectory(settings)}
  exec 9<.
  flock -n 9 || { [ "$(readlink claim)" != ${claim} ] && sleep 1 && flock -n 9; } ||
    { printf '\nvmshift-taken %s\n' "$(readlink holder)"; exit; }
  ln -sfn -- ${holder} holder
  ln -sfn -- ${claim} claim
  printf '\nvmshift-held\n'
  while [ "$(timeout ${LEASE_SECONDS} head -c 1 9<&-)" ]; do :; done
  exit
}
`;
  return claimHosts([...byName.keys()], (name, signal) =>
    hold(shellCommand(byName.get(name)!, settings), script.text, holder, signal),
  );
}

function hold(
  [program, ...args]: readonly string[],
  script: string,
  holder: string,
  signal: AbortSignal,
): Promise<Hold> {
  const child = spawn(program, args, { detached: true, env: { ...process.env, SSH_ASKPASS_REQUIRE: 'never' } });
  const ended = new Promise<void>((resolve) => child.on('exit', () => resolve()).on('error', () => resolve()));
  let [stdout, stderr] = ['', ''];
  const kill = (): void => void child.kill('SIGKILL');
  const heartbeat = setInterval(() => child.stdin.write('.'), HEARTBEAT_MS);
  let timer = setTimeout(kill, ANSWER_MS);
  signal.addEventListener('abort', kill);
  child.stdin.on('error', () => {}).write(script);
  child.stderr.on('data', (text) => (stderr = (stderr + String(text)).slice(-4000)));

  async function release(): Promise<void> {
    child.stdin.end();
    timer = setTimeout(kill, 3000);
    await ended;
    clearTimeout(timer);
  }

  return new Promise((resolve) => {
    child.on('error', (error) => (stderr = `cannot run ${program}: ${error.message}`));
    child.stdout.on('data', (text) => {
      stdout = (stdout + String(text)).slice(-4000);
      if (!stdout.endsWith('\nvmshift-held\n')) return;
      clearTimeout(timer);
      signal.removeEventListener('abort', kill);
      resolve({ state: 'held', ended, release });
    });
    void ended.then(() => {
      clearInterval(heartbeat);
      clearTimeout(timer);
      signal.removeEventListener('abort', kill);
      // A shared ssh connection may keep the pipes open after the client has gone.
      timer = setTimeout(() => child.stdio.forEach((stream) => stream?.destroy()), 1000).unref();
    });
    child.on('close', () => {
      const by = /\nvmshift-taken (.*)\n$/.exec(stdout)?.[1];
      // Two hosts may be one machine, as when the commands run on the controller.
      if (by !== undefined && by !== holder) resolve({ state: 'taken', by: by || 'another vmshift' });
      else resolve({ state: 'silent', message: lastWords(stderr) || 'no answer' });
    });
  });
}

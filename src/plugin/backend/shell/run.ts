import { spawn } from 'node:child_process';
import { InputError } from '../../../core/input-error.ts';
import { rootMessage } from '../failures.ts';
import { sh, type Script } from './quote.ts';

/** How hosts are reached. Everything else comes from the user's own ssh configuration. */
export interface SshSettings {
  /** Used in place of ~/.ssh/config. */
  readonly configFile?: string;
  /** Runs commands through `sudo -n`. */
  readonly sudo?: boolean;
  /** What is locked on each host while vmshift may act. Default: /run/lock/vmshift. */
  readonly lockDirectory?: string;
}

export interface ShellHost {
  readonly name: string;
  /** What `ssh` is given: an alias, `user@host` or `ssh://user@host:port`. Default: the name. */
  readonly destination?: string;
  /** This machine itself, without ssh. */
  readonly local?: boolean;
}

export interface RunOptions {
  readonly signal?: AbortSignal;
  /** Time between asking a command to end and giving up on it. Default: 3 s. */
  readonly graceMs?: number;
  /** Gets both streams as they arrive, in pieces that may end anywhere. */
  readonly onOutput?: (text: string) => void;
}

export type RunResult =
  | { readonly ok: true; readonly stdout: string }
  /** `status` is the command's own. One that has `begun` and has no status lost its connection, and may still be running. */
  | { readonly ok: false; readonly message: string; readonly status?: number; readonly begun?: boolean };

export type Shell = (script: Script, options?: RunOptions) => Promise<RunResult>;

const MAX_OUTPUT_MIB = 8;
/** Whatever a login prints comes before this line. */
const BEGIN = 'vmshift-output-begins\n';
const NEVER_PROMPT = ['BatchMode=yes', 'ConnectTimeout=20', 'ServerAliveInterval=15', 'ClearAllForwardings=yes'];

export function sshCommand(destination: string, configFile?: string): string[] {
  if (!/^[^-\s][^\s]*$/.test(destination)) {
    throw new InputError(
      `"${destination}" is not an ssh destination. Give an alias, user@host or ssh://user@host:port.`,
    );
  }
  const options = [...NEVER_PROMPT, 'RemoteCommand=none'].flatMap((option) => ['-o', option]);
  return ['ssh', '-T', ...(configFile ? ['-F', configFile] : []), ...options, '--', destination];
}

/** A shell that reads its script from standard input, so that no login shell ever parses a name. */
export function shellCommand(host: ShellHost, settings: SshSettings = {}): string[] {
  const transport = host.local ? [] : sshCommand(host.destination ?? host.name, settings.configFile);
  return [...transport, ...(settings.sudo ? ['sudo', '-n'] : []), 'sh'];
}

export function shellOn(host: ShellHost, settings?: SshSettings): Shell {
  const argv = shellCommand(host, settings);
  return (script, options = {}) => run(argv, script, options);
}

export const localShell: Shell = shellOn({ name: 'localhost', local: true });

/**
 * Killing ssh leaves a remote command running, so a watcher beside the command ends its process group on request.
 * The request is a line of input. The end of input is not one: an operation outlives a controller that dies.
 */
function watched(script: Script): string {
  return sh`{
  exec 3<&0
  (trap '' TERM; read -r _ <&3 && { kill -TERM 0; sleep 2; kill -KILL 0; }) >/dev/null 2>&1 &
  watcher=$!
  printf %s ${BEGIN}
  (PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin; eval ${script.text}) </dev/null 3<&-
  status=$?
  kill -KILL $watcher 2>/dev/null
  exit $status
}
`.text;
}

function run([program, ...args]: readonly string[], script: Script, options: RunOptions): Promise<RunResult> {
  const { signal, graceMs = 3000 } = options;
  if (signal?.aborted) return Promise.resolve({ ok: false, message: `not begun: ${rootMessage(signal.reason)}` });
  return new Promise((resolve) => {
    // In a session of its own, the command gets no Ctrl-C from the terminal, and has no terminal to prompt on.
    const child = spawn(program, args, { detached: true, env: { ...process.env, SSH_ASKPASS_REQUIRE: 'never' } });
    const timers: NodeJS.Timeout[] = [];
    let [stdout, stderr] = ['', ''];
    let cancelled: string | undefined;

    function finish(result: RunResult): void {
      signal?.removeEventListener('abort', onAbort);
      timers.forEach(clearTimeout);
      for (const stream of child.stdio ?? []) stream?.destroy();
      resolve(result);
    }
    function cancel(why: string): void {
      if (cancelled !== undefined) return;
      cancelled = why;
      // Repeated, because a shell that is still reading its script swallows the first.
      timers.push(setInterval(() => child.stdin.write('\n'), 100));
      timers.push(
        setTimeout(() => {
          if (child.pid !== undefined) killGroup(child.pid);
          child.unref();
          finish({ ok: false, message: why });
        }, graceMs),
      );
    }
    function onAbort(): void {
      cancel(`cancelled: ${rootMessage(signal?.reason)}`);
    }
    function onEnd(status: number | null): void {
      const begin = stdout.indexOf(BEGIN);
      if (stdout.length > MAX_OUTPUT_MIB * 2 ** 20 || (cancelled && status !== 0)) {
        finish({ ok: false, message: cancelled ?? '' });
      } else if (status === 0 && begin >= 0) {
        finish({ ok: true, stdout: stdout.slice(begin + BEGIN.length) });
      } else {
        const message =
          lastWords(stderr) || (status === 0 ? 'the login ran no shell' : `exit status ${status ?? 'unknown'}`);
        const begun = begin >= 0;
        finish({ ok: false, message, begun, status: begun && status !== 255 ? (status ?? undefined) : undefined });
      }
    }

    child.on('error', (error) => finish({ ok: false, message: `cannot run ${program}: ${error.message}` }));
    if (child.pid === undefined) return;
    signal?.addEventListener('abort', onAbort);
    child.on('close', onEnd);
    // A daemon that the command left behind may hold the pipes open for ever.
    child.on('exit', (status) => timers.push(setTimeout(() => cancelled ?? setImmediate(onEnd, status), 1000)));
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      if (stdout.length <= MAX_OUTPUT_MIB * 2 ** 20) stdout += text;
      if (stdout.length > MAX_OUTPUT_MIB * 2 ** 20) cancel(`it printed more than ${MAX_OUTPUT_MIB} MiB`);
      options.onOutput?.(text);
    });
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(-16_000);
      options.onOutput?.(text);
    });
    child.stdin.on('error', () => {}).write(watched(script));
  });
}

function killGroup(pid: number): void {
  try {
    process.kill(-pid, 'SIGKILL');
  } catch {
    // It has ended already.
  }
}

/** The lines that most likely name the cause: the first that speak of an error, and the last. */
export function lastWords(stderr: string): string {
  const lines = stderr.split(/[\r\n]+/).flatMap(
    (line) =>
      line
        .replace(/\p{Cc}/gu, ' ')
        .trim()
        .slice(-300) || [],
  );
  const errors = lines.filter((line) => /error|fail|denied/i.test(line));
  return [...new Set([...errors.slice(0, 2), ...lines.slice(-2)])].join('; ');
}

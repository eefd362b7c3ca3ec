/** Where a controller keeps its files, and how a command on the same machine finds one that runs. */
import { readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

export interface PlaceFlags {
  readonly config?: string;
  readonly state?: string;
}

/** A file that the configuration names. */
export function besideConfig({ config = '.' }: PlaceFlags, path: string): string {
  return resolve(dirname(config), path.replace(/^~(?=\/)/, homedir()));
}

export function stateDirectory(flags: PlaceFlags, configured?: string): string {
  if (flags.state !== undefined) return resolve(flags.state);
  if (configured !== undefined) return besideConfig(flags, configured);
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'vmshift');
}

const noticePath = (directory: string): string => join(directory, 'controller.json');

/** Returns what takes the notice down. */
export function announce(flags: PlaceFlags, directory: string, url: string): () => void {
  const config = flags.config && realpathSync(flags.config);
  writeFileSync(noticePath(directory), JSON.stringify({ url, config, pid: process.pid }), { mode: 0o600 });
  return () => rmSync(noticePath(directory), { force: true });
}

/** The URL of the controller that is running on this state, unless that is one of another configuration. */
export function announced(flags: PlaceFlags, directory: string): string | undefined {
  try {
    const { url, config, pid } = JSON.parse(readFileSync(noticePath(directory), 'utf8')) as {
      url: string;
      config?: string;
      pid: number;
    };
    // One that was killed leaves its notice, and its port may be another program's by now.
    process.kill(pid, 0);
    return flags.config === undefined || realpathSync(flags.config) === config ? url : undefined;
  } catch {
    return undefined;
  }
}

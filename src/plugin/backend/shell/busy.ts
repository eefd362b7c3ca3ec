/**
 * A command outlives a controller that dies. So that the next one can tell, each holds a lock on its host while it runs,
 * on a directory that names its VM. The lock ends with the command, however that ends.
 */
import { enterLockDirectory, lockDirectoryOf } from './claim.ts';
import { type Script, sh } from './quote.ts';
import type { SshSettings } from './run.ts';

const MARK = 'vmshift-busy ';

/** Runs `script` under the lock. A daemon that it leaves behind does not inherit that. */
export function whileBusy(vm: string, script: Script, settings?: SshSettings): Script {
  return sh`vmshift_lock=$(${enterLockDirectory(settings)} && mktemp -d "$PWD/busy.XXXXXX") || exit
  chmod 755 "$vmshift_lock" && exec 9<"$vmshift_lock" && flock 9 && ln -s -- ${encodeURIComponent(vm)} "$vmshift_lock/vm" || exit
  (eval ${script.text}) 9<&-
  status=$?
  rm -rf "$vmshift_lock"
  exit $status`;
}

/** `locked` and `free` run for each `$lock`. One without its VM's name is still being taken. */
function forEachLock(locked: Script, free: Script, settings?: SshSettings): Script {
  return sh`for lock in ${lockDirectoryOf(settings)}/busy.*; do
    vm=$([ -L "$lock/vm" ] && readlink "$lock/vm") || continue
    if (exec 9<"$lock" && ! flock -n -s 9) 2>/dev/null; then ${locked}; else ${free}; fi
  done`;
}

/** Names the VMs that commands are working on, and then runs `script`. `splitBusy` reads the output. */
export function listingBusy(script: Script, settings?: SshSettings): Script {
  return sh`(${forEachLock(sh`printf '%s%s\n' ${MARK} "$vm"`, sh`:`, settings)})\n${script}`;
}

export function splitBusy(output: string): { busy: string[]; rest: string } {
  const [lines] = new RegExp(`^(?:${MARK}.*\\n)*`).exec(output)!;
  const busy = lines.split('\n').slice(0, -1);
  return { busy: busy.map((line) => decodeURIComponent(line.slice(MARK.length))), rest: output.slice(lines.length) };
}

/** Removes the directories of commands that were killed. */
export const sweepBusy = (settings?: SshSettings): Script => forEachLock(sh`:`, sh`rm -rf "$lock"`, settings);

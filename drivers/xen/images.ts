/** Saving a guest's memory, and restoring it only over the disks that it was saved with. */
import { all, failure, type Outcome, type Script, sh } from '../../src/plugin/backend/index.ts';
import type { Dom0 } from './hosts.ts';
import { fileOf } from './layout.ts';
import { discard } from './records.ts';
import type { Image } from './survey.ts';
import type { DomainConfig } from './xl-output.ts';

/** A block device has no time of change. Mounting a file system rewrites its superblock, which is near the start. */
function fingerprints({ disks }: DomainConfig): Script {
  return sh`for disk in ${disks.filter(({ writable }) => writable).map(({ path }) => path)}; do
    if [ -b "$disk" ]; then dd if="$disk" bs=1M count=16 iflag=direct 2>/dev/null | sha256sum
    elif [ -f "$disk" ]; then : <"$disk"; TZ=UTC0 stat -L -c '%s %y' "$disk"
    fi
  done`;
}

/** A guest must run to hear the request to suspend, so a paused one is let go for that moment. */
export function saveScript(id: number, paused: boolean, config: DomainConfig, host: string, directory: string): Script {
  const [memory, saving, saved, disks] = (['memory', 'saving', 'saved', 'disks'] as const).map((ending) =>
    fileOf(directory, config.name, ending),
  );
  return sh`umask 077
  mkdir -p ${directory} && ${discard(directory, config.name)} || exit
  free=$(df -Pk ${directory} | awk 'NR == 2 && $2 > 0 { print $4 }')
  [ -z "$free" ] || [ "$free" -gt ${config.memoryMiB * 1024} ] || { echo ${directory} has no room for the image; exit 1; }
  printf %s ${JSON.stringify({ config, host })} >${saving} || exit
  ${paused ? sh`xl unpause ${id}` : sh`true`}
  xl save ${id} ${memory} || { ${discard(directory, config.name)}; exit 1; }
  sync; { ${fingerprints(config)}; } >${disks}; mv ${saving} ${saved} && sync`;
}

/** Leaves the guest paused. The image is no longer `saved` from before the restore begins, so it is never used twice. */
export async function restore(
  image: Image,
  holder: Dom0,
  to: Dom0,
  signal: AbortSignal,
  onMoved?: (movedMiB: number) => void,
): Promise<Outcome> {
  const { config, directory } = image;
  const file = (ending: Parameters<typeof fileOf>[2]): string => fileOf(directory, config.name, ending);
  const [before, now] = await Promise.all([
    holder.shell(sh`cat ${file('disks')}`, { signal }),
    to.shell(fingerprints(config), { signal }),
  ]);
  if (!before.ok) return failure(`cannot read the image on ${holder.name}: ${before.message}`);
  if (!now.ok) return failure(`cannot look at the disks on ${to.name}: ${now.message}`);
  if (before.stdout !== now.stdout) {
    return failure(
      `the disks of ${config.name}, as ${to.name} sees them, have changed since it was saved, so its image is not restored`,
      true,
    );
  }
  // `xl restore` reads a pipe as well as a file, so the other host needs no room for a copy.
  // `cat` is there to be measured: a shared ssh connection reads its input in another process.
  const onPeer = ['xl', 'restore', '-p', '/proc/self/fd/0'];
  const load =
    holder === to ? sh`xl restore -p ${file('memory')}` : sh`cat ${file('memory')} | ${to.sshFromPeer} ${onPeer}`;
  const script = all([sh`mv ${file('saved')} ${file('restoring')}`, sh`sync`, load, discard(directory, config.name)]);
  return holder.runToEnd('xl restore', config.name, script, signal, onMoved);
}

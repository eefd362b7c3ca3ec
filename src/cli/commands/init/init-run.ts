import { writeFile } from 'node:fs/promises';
import { dump } from 'js-yaml';
import { configOf } from '../../../config/read.ts';
import { messageOf } from '../../../controller/clock.ts';
import { InputError } from '../../../core/input-error.ts';
import { print, shellWord } from '../live/report.ts';
import { hostsOfRoutes, named } from '../live/sources.ts';

interface InitFlags {
  readonly hosts: string[];
  readonly driver: 'libvirt' | 'xen';
  readonly output: string;
}

const FURTHER = `
# These hold for every plan.
# rules:
#   - spread: [db-1, db-2]

# For "vmshift serve". It proposes moves when a host is overloaded or a rule is broken,
# and carries them out once you approve. In auto mode it does not ask.
policy: repair
service:
  mode: recommend
`;

/** What ssh would be given stands for the system's libvirtd on that machine. */
function withUri(written: string): string {
  const [name, route] = named(written);
  if (route.includes('://')) return written;
  const uri = route === 'local' ? 'qemu:///system' : `qemu+ssh://${route}/system`;
  return name === undefined ? uri : `${name}=${uri}`;
}

export async function init({ hosts: written, driver, output }: InitFlags): Promise<void> {
  // A list may be pasted as one word. A URI keeps its commas.
  const routes = written.flatMap((word) => word.split(word.includes('://') ? /\s+/ : /[\s,]+/)).filter(Boolean);
  const odd = routes.find((each) => {
    const route = named(each)[1];
    return route.includes('://') ? driver === 'xen' : !/^(?:[^@/]+@)?[\w[][\w.:[\]-]*$/.test(route);
  });
  if (odd !== undefined)
    throw new InputError(`"${odd}" is not [NAME=][USER@]HOST${driver === 'xen' ? '' : ' or [NAME=]URI'}.`);
  const hosts = driver === 'xen' ? hostsOfRoutes(routes, true) : hostsOfRoutes(routes.map(withUri), false);
  configOf({ driver, hosts });
  const text = `# "vmshift schema config" describes every key.\n${dump({ driver, hosts }, { lineWidth: -1 })}${FURTHER}`;
  if (output === '-') return void process.stdout.write(text);
  await writeFile(output, text, { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
    throw new InputError(
      error.code === 'EEXIST'
        ? `${output} exists already. Name another file with --output.`
        : `cannot write ${output}: ${messageOf(error)}`,
    );
  });
  const config = `--config ${shellWord(output)}`;
  print(
    `Wrote ${output}. Next:`,
    `  vmshift doctor ${config}   # checks the hosts, their storage and migration`,
    `  vmshift vms ${config}      # lists the VMs`,
    `  vmshift serve ${config}    # runs the controller`,
  );
}

// npm run lab: three real libvirt hosts with running guests, for the guides in docs/guides. Ctrl-C removes everything.
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { dump } from 'js-yaml';
import { LIBVIRT_BED, LibvirtBed } from '../support/libvirt-bed.ts';
import { hasProgram } from '../support/requires.ts';

const missing = LIBVIRT_BED.programs.filter((name) => !hasProgram(name));
if (missing.length > 0 || process.getuid?.() !== 0) {
  console.error(
    missing.length > 0
      ? `The lab needs ${missing.join(', ')}:\n  ${LIBVIRT_BED.install}`
      : 'The lab needs root, to give each host its own name and mounts. The hosts themselves run as nobody.',
  );
  process.exit(1);
}

const GUESTS = [
  { name: 'db', host: 'h1', memoryMiB: 64 },
  { name: 'web-1', host: 'h1' },
  { name: 'web-2', host: 'h1' },
  { name: 'wiki', host: 'h1' },
  { name: 'mail', host: 'h2' },
];

console.error(`Starting three libvirt hosts and ${GUESTS.length} guests...`);
const bed = await LibvirtBed.start();
await Promise.all(
  GUESTS.map(({ name, ...guest }) => bed.addGuest(name, { ...guest, disk: 'network', autostart: true })),
);

function write(name: string, content: string, mode = 0o644) {
  fs.mkdirSync(join(bed.root, name, '..'), { recursive: true });
  fs.writeFileSync(join(bed.root, name), content, { mode });
  return join(bed.root, name);
}

const poweredOff = new Set<string>();

async function setPower(action: string, host: string) {
  if (!['off', 'on', 'cycle'].includes(action) || !bed.hosts.some(({ name }) => name === host))
    throw new Error('Usage: power off|on|cycle h1|h2|h3');
  if (action !== 'on' && !poweredOff.has(host)) {
    poweredOff.add(host);
    await bed.killDaemon(host, { withGuests: true });
    // A host boots with an empty /run, which is how libvirtd knows to autostart.
    const run = join(bed.root, host, 'run/libvirt/qemu/run');
    for (const file of fs.readdirSync(run)) fs.rmSync(join(run, file), { recursive: true });
  }
  if (action !== 'off' && poweredOff.delete(host)) await bed.startDaemon(host);
}

// The hosts are this process's children, so the `power` command asks it.
const socketPath = join(bed.root, 'power.sock');
const powerSwitch = createServer({ allowHalfOpen: true }, (socket) => {
  socket.on('error', () => {});
  void text(socket.iterator({ destroyOnReturn: false }))
    .then((request) => setPower(...(JSON.parse(request) as [string, string])))
    .then(
      () => socket.end(),
      (error: Error) => socket.end(`${error.message}\n`),
    );
}).listen(socketPath);
const power = write(
  'bin/power',
  `#!${process.execPath}
const socket = require('node:net').connect(${JSON.stringify(socketPath)}).end(JSON.stringify(process.argv.slice(2)));
socket.on('data', () => (process.exitCode = 1)).pipe(process.stderr);
`,
  0o755,
);

// A guest counts about 18 times a second, so a job of this template works for half a minute.
const { definition, baseDisk } = bed.template({ checksDisk: true, powerOffAt: 540 });
write('small.xml', definition);
write(
  'vmshift.yaml',
  dump(
    {
      hosts: bed.hosts.map((host) => ({ ...host, cpu: 8, memory: '256MiB' })),
      power: { fence: `${power} off {host}` },
      templates: { small: { definition: 'small.xml', baseDisk, vcpus: 1, memory: '32MiB' } },
    },
    { lineWidth: -1 },
  ),
);

const cli = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));
write('bin/vmshift', `#!/bin/sh\nexec '${process.execPath}' '${cli}' "$@"\n`, 0o755);
const enter = write(
  'enter',
  `cd '${bed.root}'
unset VMSHIFT_URL VMSHIFT_TOKEN
export PATH="$PWD/bin:$PATH" XDG_STATE_HOME="$PWD/state"
${bed.hosts.map(({ name, uri }) => `export ${name.toUpperCase()}='${uri}'`).join('\n')}
`,
);

console.log(`
The lab is up. In another terminal, as root:

  . ${enter}
  vmshift vms --config vmshift.yaml

Then follow docs/guides/existing-vms.md. That terminal also has:

  power off|on|cycle HOST      a host's power switch
  virsh -c "$H1" list --all    libvirt's own view of h1

Each guest counts without a break, wherever it runs:

  tail -f ${bed.counterFile('web-1')}

Press Ctrl-C here to stop the lab and delete its files.`);

await Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
powerSwitch.close();
await bed.stop();

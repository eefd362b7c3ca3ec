// npm run lab: three real libvirt hosts with running guests, to try the commands on. Ctrl-C removes everything.
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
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

console.error('Starting three libvirt hosts and four guests...');
const bed = await LibvirtBed.start();
const guests = { 'web-1': 'h1', 'web-2': 'h1', 'batch-1': 'h2', 'batch-2': 'h2' };
await Promise.all(Object.entries(guests).map(([name, host]) => bed.addGuest(name, { host, disk: 'network' })));

function write(name: string, content: object) {
  fs.writeFileSync(join(bed.root, name), dump(content));
  return join(bed.root, name);
}

const config = write('vmshift.yaml', {
  hosts: bed.hosts.map((host) => ({ ...host, cpu: 4, memory: '96MiB' })),
  libvirt: { vms: { 'batch-1': { job: 'batch' }, 'batch-2': { job: 'batch' } } },
});
const spread = write('spread.yaml', { rules: [{ spread: ['web-1', 'web-2'] }] });
const [asleep, awake] = ['sleeping', 'running'].map((want) =>
  write(`${want}.yaml`, { jobs: [{ name: 'batch', want }] }),
);

console.log(`
The lab is up. In another terminal, from this directory and as root:

  npx vmshift snapshot --config ${config}
  npx vmshift doctor --config ${config}
  npx vmshift drain h1 --config ${config}
  npx vmshift apply ${spread} --config ${config}
  npx vmshift apply ${asleep} --config ${config}
  npx vmshift apply ${awake} --config ${config}

Each guest counts without a break, wherever it runs:

  tail -f ${bed.counterFile('web-1')}
  virsh -c '${bed.uri('h1')}' list --all

Press Ctrl-C here to stop the lab and delete its files.`);

await Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
await bed.stop();

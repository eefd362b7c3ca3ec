// Polls many hosts, and reports the memory that it takes: npm run bench:libvirt [-- HOSTS [VMS_PER_HOST]]
// Each host is libvirt's test hypervisor behind a real daemon, so the connections and the calls are real ones.
import fs from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { createLibvirtBackend } from '../../drivers/libvirt/index.ts';
import { LibvirtBed } from '../support/libvirt-bed.ts';

const [hostCount = 200, vmsPerHost = 10] = process.argv.slice(2).map(Number);
const ROUNDS = 8;

function memoryMiB(pid: number | string, field: string) {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;
}

function clientPid() {
  const children = fs.readdirSync('/proc').filter((pid) => {
    try {
      const isChild = fs.readFileSync(`/proc/${pid}/status`, 'utf8').includes(`PPid:\t${process.pid}\n`);
      return isChild && fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('native/child');
    } catch {
      return false;
    }
  });
  return children[0];
}

const bed = await LibvirtBed.start({ hosts: 5 });
const hosts = Array.from({ length: hostCount }, (_, index) => {
  const domains = Array.from(
    { length: vmsPerHost },
    (_, vm) =>
      `<domain type='test'><name>vm-${index}-${vm}</name><memory>262144</memory><os><type>hvm</type></os></domain>`,
  );
  const file = join(bed.root, `node-${index}.xml`);
  fs.writeFileSync(file, `<node>${domains.join('')}</node>`);
  // The last daemon serves one host only, which is the one to hang.
  const { uri } = bed.hosts[index === 0 ? 4 : index % 4];
  return { name: `n${index}`, uri: uri.replace('qemu+unix:///session', `test+unix://${file}`) };
});
const backend = createLibvirtBackend({ hosts });

console.log(
  `${hostCount} hosts with ${vmsPerHost} VMs each; ${cpus().length} x ${cpus()[0].model}, Node ${process.version}`,
);
for (let round = 1; round <= ROUNDS; round++) {
  const hung = round > ROUNDS - 3;
  if (hung) bed.signalDaemon('h5', 'SIGSTOP');
  const startedMs = performance.now();
  const cluster = await backend.monitor.observe();
  const seconds = ((performance.now() - startedMs) / 1000).toFixed(1);
  const online = cluster.hosts.filter(({ state }) => state === 'online').length;
  const nowMiB = memoryMiB(process.pid, 'VmRSS') + memoryMiB(clientPid(), 'VmRSS');
  console.log(
    `poll ${round}${hung ? ', one host hung' : ''}: ${seconds} s, ${online} online, ${cluster.vms.length} VMs, ${Math.round(nowMiB)} MiB`,
  );
}
const [own, client] = [process.pid, clientPid()].map((pid) => Math.round(memoryMiB(pid, 'VmHWM')));
console.log(`peak resident memory: ${own + client} MiB (controller ${own}, libvirt client ${client})`);
await backend.close();
await bed.stop();

// Waits until its standard input closes, which happens however its parent ends, and then removes one test bed.
import { readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const [root, apart] = process.argv.slice(2);
const networkOf = (pid) => readlinkSync(`/proc/${pid}/ns/net`);
/** A system daemon gives its guests another home, so they are known by the network that was made for the bed. */
const ownNetwork = apart && networkOf('self') !== networkOf(process.ppid) ? networkOf('self') : undefined;

/** The bed's daemons, and the guests that they started, have their home inside it. */
function isOfBed(pid) {
  try {
    if (ownNetwork) return Number(pid) !== process.pid && networkOf(pid) === ownNetwork;
    const environment = readFileSync(`/proc/${pid}/environ`, 'latin1').split('\0');
    return environment.some((entry) => entry.startsWith(`HOME=${root}/`));
  } catch {
    return false;
  }
}

process.stdout.on('error', () => {}).write('ready\n');
await text(process.stdin);
for (let round = 0; round < 100; round++) {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name) && isOfBed(name));
  if (pids.length === 0) break;
  for (const pid of pids) {
    try {
      process.kill(Number(pid), 'SIGKILL');
    } catch {
      // It has just ended by itself.
    }
  }
  await sleep(50);
}
rmSync(root, { recursive: true, force: true, maxRetries: 5 });

// Waits until its standard input closes, which happens however its parent ends, and then removes one test bed.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const root = process.argv[2];

/** The bed's daemons, and the guests that they started, have their home inside it. */
function isOfBed(pid) {
  try {
    const environment = readFileSync(`/proc/${pid}/environ`, 'latin1').split('\0');
    return environment.some((entry) => entry.startsWith(`HOME=${root}/`));
  } catch {
    return false;
  }
}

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

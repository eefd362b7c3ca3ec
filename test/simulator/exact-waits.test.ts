import { describe, expect, it } from 'vitest';
import { range, sumOf } from '../../src/core/collections.ts';
import { parseSwf } from '../../src/formats/workloads/swf.ts';
import { policies, Random, simulate } from '../../src/index.ts';

interface Request {
  submit: number;
  width: number;
  run: number;
  estimate: number;
  start?: number;
}

/** A batch scheduler as the textbooks give it: processors are a count, and it acts at each submission and end. */
function directWaits(requests: Request[], processors: number, backfill: boolean) {
  const jobs = requests.map((request) => ({ ...request }));
  let running: Request[] = [];
  for (let now = 0; jobs.some((job) => job.start === undefined);) {
    running = running.filter((job) => job.start! + job.run > now);
    const queue = jobs.filter((job) => job.start === undefined && job.submit <= now);
    const free = () => processors - sumOf(running, (job) => job.width);
    const start = (job: Request) => running.push(Object.assign(job, { start: now }));
    while (queue.length > 0 && queue[0].width <= free()) start(queue.shift()!);

    const [head, ...behind] = queue;
    if (backfill && head) {
      const expectedEnd = (job: Request) => Math.max(now, job.start! + job.estimate);
      const freeAt = (time: number) => free() + sumOf(running, (job) => (expectedEnd(job) <= time ? job.width : 0));
      const shadow = Math.min(...running.map(expectedEnd).filter((time) => freeAt(time) >= head.width));
      let extra = freeAt(shadow) - head.width;
      for (const job of behind) {
        const endsInTime = now + job.estimate <= shadow;
        if (job.width > free() || (!endsInTime && job.width > extra)) continue;
        if (!endsInTime) extra -= job.width;
        start(job);
      }
    }
    now = Math.min(
      ...running.map((job) => job.start! + job.run),
      ...jobs.map((job) => job.submit).filter((time) => time > now),
    );
  }
  return jobs.map((job) => job.start! - job.submit);
}

/** Coarse times make ties common. Some jobs take no time, and some overrun their estimates. */
function randomTrace(seed: number, processors: number): Request[] {
  const random = new Random(seed);
  let submit = 0;
  return range(80).map(() => ({
    submit: (submit += 10 * random.below(5)),
    width: 1 + random.below(random.pick([2, processors])),
    run: 10 * random.below(12),
    estimate: 10 * (1 + random.below(20)),
  }));
}

describe.each(['fcfs', 'backfill'] as const)('%s with instant actions', (policy) => {
  it.each(range(8))('gives the waits of a direct calculation on trace %i', async (seed) => {
    const processors = 4 + 3 * seed;
    const requests = randomTrace(seed, processors);
    const lines = requests.map(({ submit, run, width, estimate }, index) =>
      [index + 1, submit, -1, run, width, -1, -1, width, estimate, -1, 1, 1, 1, -1, -1, -1, -1, -1].join(' '),
    );
    const trace = parseSwf({ name: 'trace', text: lines.join('\n') }, { hosts: processors });
    const { jobRecords } = await simulate({ ...trace, physics: { instant: true } }, { policy: policies[policy] });
    const expected = directWaits(requests, processors, policy === 'backfill');
    expect(expected).not.toEqual(directWaits(requests, processors, policy !== 'backfill'));
    expect(jobRecords.map((record) => record.waitSeconds)).toEqual(expected);
  });
});

/** Balancers side by side, each allowed as many moves as there are hosts. */
import { readFileSync } from 'node:fs';
import { type Cluster, readProblemFile } from '../../../src/index.ts';
import { unevennessOf } from '../../papers/unevenness.ts';
import type { Instance } from '../instances.ts';
import { type Bench, checkWithVmshift, failureOf, planCommand, run } from '../runs.ts';
import { type Cell, fixed, startTable } from '../table.ts';
import { hbalCommand, readHbalMoves } from './hbal.ts';

/** hbal takes hours beyond this. */
const MOST_HBAL_HOSTS = 40;

type Moves = readonly { readonly vm: string; readonly to: string }[];

function figuresAfter(cluster: Cluster, moves: Moves): Cell[] {
  const ends = new Map(moves.map(({ vm, to }) => [vm, to]));
  const vms = cluster.vms.map((vm) => ({ ...vm, host: ends.get(vm.name) ?? vm.host }));
  const { memory, cpu } = unevennessOf({ ...cluster, vms });
  const sizes = new Map(vms.map(({ name, memoryMiB }) => [name, memoryMiB / 1024]));
  return [
    moves.length,
    moves.reduce((sum, { vm }) => sum + sizes.get(vm)!, 0),
    fixed(memory),
    fixed(cpu),
    fixed(memory + cpu),
  ];
}

/** Gives false if vmshift failed, or its plan was refused. */
export async function compareBalancers(
  bench: Bench,
  instances: Iterable<Instance>,
  withHbal: boolean,
): Promise<boolean> {
  const row = startTable(
    'Instance',
    'Balancer',
    'Time (s)',
    'Moves',
    'GiB moved',
    'Memory',
    'CPU',
    'Unevenness',
    'Plan',
  );
  let sound = true;
  for (const instance of instances) {
    const { cluster } = await readProblemFile(instance.path);
    const { name, hosts } = instance;
    row(name, 'none', '-', ...figuresAfter(cluster, []), '-');

    const limit = bench.limitSeconds === undefined ? [] : [`--time-limit=${bench.limitSeconds}s`];
    const flags = ['--format=json', '--objective=balance', `--max-moves=${hosts}`, ...limit];
    const ours = await run(bench, instance, planCommand(bench, instance, ...flags));
    const fault = ours.status === 0 ? (await checkWithVmshift(instance, ours)).fault : failureOf(ours);
    const moves = fault ? [] : (JSON.parse(readFileSync(ours.planPath, 'utf8')) as { actions: Moves }).actions;
    sound &&= !fault && moves.length <= hosts;
    row(name, 'vmshift', fixed(ours.seconds), ...figuresAfter(cluster, moves), fault ?? 'valid');

    if (!withHbal || hosts > MOST_HBAL_HOSTS) continue;
    const peer = await run({ ...bench, limitSeconds: 600 }, instance, hbalCommand(cluster, hosts, bench.folder));
    const verdict = peer.status === 0 ? 'not checked' : failureOf(peer);
    row(name, 'hbal', fixed(peer.seconds), ...figuresAfter(cluster, readHbalMoves(peer.planPath)), verdict);
  }
  return sound;
}

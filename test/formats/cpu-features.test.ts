import { expect, it } from 'vitest';
import { withoutCommonFeatures } from '../../src/formats/cluster-file/cpu-features.ts';
import { writeClusterFile } from '../../src/formats/cluster-file/write.ts';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { compile } from '../../src/index.ts';
import { host, vm } from '../planner/clusters.ts';

const features = (stem, count) => Array.from({ length: count }, (_, at) => `${stem}${at}`);
const old = features('base', 100);
const recent = [...old, ...features('avx', 40), '3.10', 'a, b]'];
const cluster = {
  hosts: [old, recent, recent].map((cpuFeatures, at) => ({ ...host(`h${at}`, 16), cpuFeatures })),
  vms: [old, recent, [...old, 'avx1']].map((cpuFeatures, at) => ({ ...vm(`v${at}`, 1, 'h1'), cpuFeatures })),
};
const readBack = (text) => parseProblemFile({ name: 'snapshot.yaml', text });

it('writes each long list of CPU features once, and reads them back', async () => {
  const text = writeClusterFile(cluster);
  const read = await readBack(text);
  for (const key of ['hosts', 'vms'])
    expect(read.cluster[key].map((each) => each.cpuFeatures)).toEqual(cluster[key].map((each) => each.cpuFeatures));
  expect(text.match(/avx39/g)).toHaveLength(1);
  expect(Math.max(...text.split('\n').map((line) => line.length))).toBeLessThanOrEqual(120);
});

it('leaves out the features that every host has, and no VM may go anywhere new', async () => {
  const text = writeClusterFile(withoutCommonFeatures(cluster));
  expect(text).not.toContain('base');
  expect(text).toContain('cpuFeatures: [ avx1 ]');
  const { problem } = await readBack(text);
  expect(problem.primitives.filter(({ kind }) => kind === 'allowedHosts')).toEqual(compile(cluster, {}).primitives);
});

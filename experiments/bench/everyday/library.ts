// library.js FILE SEED: a program that plans through the public API with its defaults, and prints the plan.
import { plan, readProblemFile } from '../../../src/index.ts';

const [path, seed] = process.argv.slice(2);
const { cluster, goal } = await readProblemFile(path);
const result = await plan(cluster, goal, {
  seed: Number(seed),
  objective: 'cost',
  onProgress: (progress) => console.error(JSON.stringify(progress)),
});
if (result.outcome === 'planned') console.log(JSON.stringify(result.plan));
else process.exitCode = result.outcome === 'impossible' ? 3 : 4;

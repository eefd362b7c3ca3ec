import { gaugesOf, usesOf } from '../../core/balance.ts';
import type { Problem } from '../../core/problem.ts';

/** Keeps the unevenness of an end state up to date, at a cost for each move that no cluster's size changes. */
export class Evenness {
  readonly width: number;
  /** In points, at `host * width + gauge`. Zero for a host that does not count. */
  readonly use: Float64Array;
  readonly means: Float64Array;
  private readonly problem: Problem;
  private readonly weights: Float64Array;
  private readonly amounts: Float64Array;
  private readonly pointsPerUnit: Float64Array;
  private readonly perHost: Float64Array;
  private readonly meanSquares: Float64Array;

  constructor(problem: Problem, counted: Uint8Array) {
    const gauges = gaugesOf(problem);
    const width = (this.width = gauges.length);
    this.problem = problem;
    this.weights = Float64Array.from(gauges, ({ weight }) => weight);
    this.amounts = new Float64Array(problem.origin.length * width);
    this.pointsPerUnit = new Float64Array(counted.length * width);
    this.use = this.pointsPerUnit.slice();
    [this.means, this.meanSquares, this.perHost] = [0, 0, 0].map(() => new Float64Array(width));
    gauges.forEach(({ amounts, capacity }, gauge) => {
      for (let vm = 0; vm < amounts.next.length; vm++) this.amounts[vm * width + gauge] = amounts.next[vm];
      let hosts = 0;
      for (let host = 0; host < counted.length; host++) {
        if (!counted[host] || capacity[host] <= 0) continue;
        this.pointsPerUnit[host * width + gauge] = 100 / capacity[host];
        hosts++;
      }
      this.perHost[gauge] = 1 / (hosts || 1);
    });
  }

  /** Starts afresh from each VM's host, or -1. */
  reset(hosts: Int32Array): void {
    const { width, use, means, meanSquares, perHost } = this;
    gaugesOf(this.problem).forEach((each, gauge) => {
      means[gauge] = meanSquares[gauge] = 0;
      usesOf(each, hosts).forEach((points, host) => {
        const at = host * width + gauge;
        use[at] = this.pointsPerUnit[at] > 0 ? points : 0;
        means[gauge] += use[at] * perHost[gauge];
        meanSquares[gauge] += use[at] ** 2 * perHost[gauge];
      });
    });
  }

  get value(): number {
    let total = 0;
    for (let gauge = 0; gauge < this.width; gauge++) total += this.weights[gauge] * this.deviation(gauge);
    return total;
  }

  deviation(gauge: number): number {
    return Math.sqrt(Math.max(0, this.meanSquares[gauge] - this.means[gauge] * this.means[gauge]));
  }

  /** Either host may be -1. */
  move(vm: number, from: number, to: number): void {
    if (from >= 0) this.add(vm, from, -1);
    if (to >= 0) this.add(vm, to, 1);
  }

  private add(vm: number, host: number, sign: number): void {
    const { width, use, perHost } = this;
    for (let gauge = 0, at = host * width; gauge < width; gauge++, at++) {
      const points = sign * this.amounts[vm * width + gauge] * this.pointsPerUnit[at];
      this.means[gauge] += points * perHost[gauge];
      this.meanSquares[gauge] += points * (2 * use[at] + points) * perHost[gauge];
      use[at] += points;
    }
  }
}

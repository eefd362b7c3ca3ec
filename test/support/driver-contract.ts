import { afterAll, beforeAll, describe, it } from 'vitest';
import { backendContract, type ContractBed as Bed, type ContractOptions } from '../../src/plugin/backend/contract.ts';

export type ContractBed = Bed & { close?(): Promise<void> };

export function driverContract(
  title: string,
  setUp: () => ContractBed | Promise<ContractBed>,
  options?: ContractOptions,
) {
  describe(`driver contract: ${title}`, () => {
    let bed: ContractBed;
    beforeAll(async () => {
      bed = await setUp();
    });
    afterAll(() => bed?.close?.());
    for (const test of backendContract(() => bed, options)) it(test.title, test.run);
  });
}

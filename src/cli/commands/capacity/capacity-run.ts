import { InputError } from '../../../core/input-error.ts';
import { parseMemoryMiB } from '../../../core/units.ts';
import { readProblemFile } from '../../../formats/problem-file.ts';
import {
  capacity,
  type CapacityAnswer,
  type CapacityQuestion,
  type VmSize,
} from '../../../planner/capacity/capacity.ts';
import { isKnownRule } from '../../../rules/catalogue.ts';
import { under } from '../../../rules/input/fault.ts';
import { LIMITS } from '../../../rules/input/limits.ts';
import { asNumber, asWhole, valueOf } from '../../../rules/input/values.ts';
import { ENGINE_OPTIONS } from '../live/options.ts';
import { capacityText } from './capacity-text.ts';
import type { CapacityArguments } from './capacity.ts';

const numeric = (text: string): number | string => (/^\d+(\.\d+)?$/.test(text) ? Number(text) : text);

function labelOf(text: string): [string, string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InputError(`--label ${text}: write it as NAME=VALUE`);
  return [name, value];
}

function sizeOf({ vcpus, memory, cpu, label }: CapacityArguments): VmSize | undefined {
  if ([vcpus, memory, cpu, label].every((flag) => flag === undefined)) return undefined;
  if (vcpus === undefined || memory === undefined) throw new InputError('A size needs both --vcpus and --memory.');
  const memoryMiB = under(['--memory'], () => valueOf(parseMemoryMiB(memory)));
  if (memoryMiB < 1 || memoryMiB > LIMITS.memoryMiB) throw new InputError('--memory: expected from 1MiB to 1PiB');
  return {
    vcpus: under(['--vcpus'], () => asWhole(numeric(vcpus), 1, LIMITS.cores)),
    memoryMiB,
    ...(cpu !== undefined && { cpu: under(['--cpu'], () => asNumber(numeric(cpu), 0, LIMITS.cores)) }),
    ...(label && { labels: Object.fromEntries(label.map(labelOf)) }),
  };
}

export async function runCapacity(flags: CapacityArguments): Promise<void> {
  const question: CapacityQuestion = {
    size: sizeOf(flags),
    addHosts: flags['add-host'],
    removeHosts: flags['remove-host'],
  };
  const show = (answer: CapacityAnswer): void =>
    void process.stdout.write(
      flags.format === 'json' ? `${JSON.stringify(answer, undefined, 2)}\n` : capacityText(answer, question),
    );
  if (flags.file === undefined) {
    const [{ withEngine }, { readLive }] = await Promise.all([
      import('../live/connection.ts'),
      import('../live/snapshot.ts'),
    ]);
    return withEngine('capacity', flags, false, async ({ engine }) => {
      const { cluster, rules } = await readLive(engine, flags);
      const [custom] = Object.keys(rules.find((rule) => !isKnownRule(rule)) ?? {});
      if (custom) throw new InputError(`The controller has a rule of its own, ${custom}. To load it, give --config.`);
      show(capacity(cluster, { rules }, { ...question, live: true }));
    });
  }
  const source = Object.keys(ENGINE_OPTIONS).find((option) => option in flags && flags[option as 'config']);
  if (source) throw new InputError(`Give either a file or --${source}.`);
  const { cluster, goal, format } = await readProblemFile(flags.file);
  if (format === 'btrplace' && question.size)
    throw new InputError("A BtrPlace instance's hosts have no vCPUs or memory to ask about.");
  show(capacity(cluster, goal, question));
}

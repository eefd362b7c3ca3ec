import { existsSync } from 'node:fs';
import { InputError } from '../../../core/input-error.ts';
import type { PolicyChoice } from '../../../rules/scenario.ts';
import { parsePolicy } from '../../open-policy.ts';
import type { Contender } from '../../results/runs.ts';

const MOST_CONTENDERS = 1000;

/** A comma starts another policy, unless what follows it is an option of this one: NAME=VALUE. */
const BETWEEN_POLICIES = /,(?![^,:+=]*=)/;

type Written = string | readonly string[];

/** The policies of `--policy`, each once for every combination of the values that `--vary` gives its options. */
export function contendersOf(policies: Written, varied: Written = []): Contender[] {
  let contenders: Contender[] = [policies]
    .flat()
    .flatMap((text) => (existsSync(text) ? text : text.split(BETWEEN_POLICIES)))
    .map((label) => ({ label: label.trim(), choices: parsePolicy(label.trim()), directory: '.' }));
  for (const text of [varied].flat()) contenders = vary(contenders, text);
  const repeated = contenders.find(({ label }, index) => contenders.findIndex((each) => each.label === label) < index);
  if (repeated) throw new InputError(`--policy ${repeated.label}: it is given twice`);
  return contenders;
}

function vary(contenders: readonly Contender[], text: string): Contender[] {
  const refuse = (cause: string): never => {
    throw new InputError(`--vary ${text}: ${cause}`);
  };
  const [, use, option, list] =
    /^(.+):\s*([^:=\s]+)\s*=([^=]+)$/.exec(text.trim()) ??
    refuse('write one POLICY:OPTION=VALUE,VALUE, such as gang:sliceSeconds=300,600');
  const values = list.split(',').map((value) => value.trim());
  if (values.includes('')) refuse('a value is missing');
  const isNamed = (choice: PolicyChoice): boolean => choice.use === use;
  const used = new Set(contenders.flatMap(({ choices }) => choices.map((choice) => choice.use)));
  if (!used.has(use)) refuse(`${use} is not among those of --policy: ${[...used].join(', ')}`);

  // One that sets the option itself is left as it is, so that it can be the baseline.
  const isOpen = (choice: PolicyChoice): boolean => isNamed(choice) && !Object.hasOwn(choice.options ?? {}, option);
  if (!contenders.some(({ choices }) => choices.some(isOpen))) refuse(`${option} is set already`);
  const grid = contenders.flatMap((contender) => {
    if (!contender.choices.some(isOpen)) return contender;
    return values.map((value) => {
      const [{ options }] = parsePolicy(`any:${option}=${value}`);
      const choices = contender.choices.map((choice) =>
        isOpen(choice) ? { use, options: { ...choice.options, ...options } } : choice,
      );
      return { ...contender, choices, label: choices.map(labelOf).join('+') };
    });
  });
  return grid.length > MOST_CONTENDERS
    ? refuse(`that makes ${grid.length} policies, and the limit is ${MOST_CONTENDERS}`)
    : grid;
}

function labelOf({ use, options = {} }: PolicyChoice): string {
  const written = Object.entries(options).map(([key, value]) => `${key}=${String(value)}`);
  return written.length > 0 ? `${use}:${written.join(',')}` : use;
}

import { append } from '../../../core/collections.ts';

type Letters = readonly string[];

/** From the first place at which `name` parts from a rival, to the last. */
function differingPart(name: Letters, rivals: readonly Letters[]): [from: number, to: number] {
  const places = rivals.map((rival) => name.findIndex((letter, at) => letter !== rival[at]));
  const known = places.map((at) => (at < 0 ? name.length : at));
  return [Math.min(...known), Math.max(...known) + 1];
}

/** Cuts each name to `most` letters, keeping its ends or else whatever tells it from the others. */
export function shortened(names: readonly string[], most: number): string[] {
  const letters = names.map((name) => Array.from(name));
  const half = Math.floor((most - 1) / 2);
  const labels = letters.map((name) =>
    (name.length <= most ? name : [...name.slice(0, half), '…', ...name.slice(half + 1 - most)]).join(''),
  );
  const alike = new Map<string, Letters[]>();
  labels.forEach((label, index) => append(alike, label, letters[index]));
  return letters.map((name, index) => {
    const rivals = alike.get(labels[index])!.filter((other) => other.join('') !== names[index]);
    if (rivals.length === 0) return labels[index];
    const [from, to] = differingPart(name, rivals);
    const part = (start: number, length: number): string => name.slice(Math.max(0, start), start + length).join('');
    if (to - from <= half) return `…${part(from - half + 2, most - 2)}…`;
    return `…${part(from - 1, half - 1)}…${part(to - half + 2, half - 1)}…`;
  });
}

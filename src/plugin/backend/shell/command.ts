import { InputError } from '../../../core/input-error.ts';
import { failure, type Failure } from '../preconditions.ts';
import { quote, Script } from './quote.ts';

/** An operator's command: a line for `sh`, or a program and its arguments. `{vm}` and the like stand for names. */
export type Command = string | readonly string[];

export type BoundCommand<Name extends string> = (values: Readonly<Record<Name, string>>) => Script | Failure;

/** An escape, a quoted string, a shell variable or a placeholder. */
const TOKEN = /\\[^]|'[^']*'|"(?:\\[^]|[^"\\])*"|\$\{\w+\}|\{([a-z]\w*)\}/gi;
const PLACEHOLDER = /(?<!\$)\{([a-z]\w*)\}/gi;

/**
 * Checks a command, which `title` names in messages. A name never becomes part of the command's text:
 * it is put in a variable, and its placeholder becomes a quoted use of that variable.
 */
export function compileCommand<Name extends string>(
  title: string,
  command: Command,
  names: readonly Name[],
): BoundCommand<Name> {
  const used = new Set<Name>();
  function variable(name: string): string {
    const known = names.find((candidate) => candidate === name);
    if (!known)
      throw new InputError(`${title} has {${name}}, but knows only ${names.map((each) => `{${each}}`).join(', ')}.`);
    used.add(known);
    return `"\${vmshift_${name}}"`;
  }
  function fillLine(token: string, name?: string): string {
    if (name) return variable(name);
    // What stands in quotes is often handed to another shell, which would run the name.
    const quoted = [...token.matchAll(PLACEHOLDER)].find(([, inner]) => names.some((each) => each === inner));
    if (quoted) throw new InputError(`${title} has ${quoted[0]} inside quotes. Leave it bare: it is quoted for you.`);
    return token;
  }
  const fillWord = (word: string): string =>
    quote(word).replace(PLACEHOLDER, (_, name: string) => `'${variable(name)}'`);

  const text = typeof command === 'string' ? command.replace(TOKEN, fillLine) : command.map(fillWord).join(' ');
  if (text.trim() === '') throw new InputError(`${title} is empty.`);
  return (values) => {
    const unsafe = [...used].find((name) => !isSafe(name, values[name]));
    if (unsafe)
      return failure(
        `${JSON.stringify(values[unsafe])} could be taken for an option or a path, so ${title} is not run`,
        true,
      );
    return new Script([...[...used].map((name) => `vmshift_${name}=${quote(values[name])}`), text].join('\n'));
  };
}

function isSafe(name: string, value: string): boolean {
  return !/^$|^[-+]|\p{Cc}/u.test(value) && !(name === 'vm' && /\/|^\.\.?$/.test(value));
}

/** Text that a POSIX shell runs. It has its own type so that a plain string is never run by mistake. */
export class Script {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

type Part = string | number | Script | readonly (string | Script)[];

export function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** In the template, a string becomes one quoted word, a list one word each, and a script stays as it is. */
export function sh(template: TemplateStringsArray, ...parts: Part[]): Script {
  const render = (part: Part): string => {
    if (part instanceof Script) return part.text;
    return typeof part === 'object' ? part.map(render).join(' ') : quote(String(part));
  };
  return new Script(String.raw({ raw: template }, ...parts.map(render)));
}

/** Runs each script in turn, and stops at the first that fails. */
export function all(scripts: readonly Script[]): Script {
  return new Script(['true', ...scripts.map((script) => `{ ${script.text}\n}`)].join(' &&\n'));
}

import sax from 'sax';

/** Enough of XML to edit libvirt's documents without losing any part of them. */
export interface Element {
  name: string;
  attributes: Record<string, string>;
  children: (Element | string)[];
}

export function element(
  name: string,
  attributes: Record<string, string> = {},
  ...children: Element['children']
): Element {
  return { name, attributes, children };
}

/** Throws on a malformed document. */
export function parseXml(text: string): Element {
  const open = [element('')];
  const parser = sax.parser(true);
  parser.onerror = (error) => {
    throw error;
  };
  parser.onopentag = (tag) => {
    const opened = element(tag.name, tag.attributes as Record<string, string>);
    open.at(-1)!.children.push(opened);
    open.push(opened);
  };
  parser.onclosetag = () => void open.pop();
  parser.ontext = parser.oncdata = (content) => void open.at(-1)!.children.push(content);
  parser.write(text).close();
  const root = open[0].children.find((child) => typeof child !== 'string');
  if (!root) throw new Error('The document has no element');
  return root;
}

const escape = (text: string): string => text.replace(/[<>&"\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);

export function formatXml(node: Element | string): string {
  if (typeof node === 'string') return /^[ \n]*$/.test(node) ? node : escape(node);
  const attributes = Object.entries(node.attributes).map(([name, value]) => ` ${name}="${escape(value)}"`);
  return `<${node.name}${attributes.join('')}>${node.children.map(formatXml).join('')}</${node.name}>`;
}

export function childrenOf(parent: Element | undefined): Element[] {
  return parent?.children.filter((child) => typeof child !== 'string') ?? [];
}

/** The elements at a path of names such as `devices/disk`. */
export function all(root: Element | undefined, path: string): Element[] {
  return path
    .split('/')
    .reduce((level, name) => level.flatMap(childrenOf).filter((child) => child.name === name), root ? [root] : []);
}

export function one(root: Element | undefined, path: string): Element | undefined {
  return all(root, path)[0];
}

export function textOf(node: Element | undefined): string | undefined {
  return node?.children.filter((child) => typeof child === 'string').join('');
}

export function remove(parent: Element | undefined, unwanted: (child: Element) => boolean): void {
  if (parent) parent.children = parent.children.filter((child) => typeof child === 'string' || !unwanted(child));
}

/** Puts `child` in the place of every child of the same name. */
export function replace(parent: Element, child: Element): void {
  remove(parent, ({ name }) => name === child.name);
  parent.children.push(child);
}

/** The child of that name, added if there is none. */
export function ensure(parent: Element, name: string): Element {
  if (!one(parent, name)) parent.children.push(element(name));
  return one(parent, name)!;
}

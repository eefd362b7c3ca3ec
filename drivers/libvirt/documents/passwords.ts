// Console passwords stay out of what vmshift stores. These functions take XML as libvirt prints it.
import { randomBytes } from 'node:crypto';

const PASSWORD = /(<graphics type='([\w-]+)'[^>]*? passwd=')([^']*)/g;

export function hasPasswords(xml: string): boolean {
  return xml.search(PASSWORD) >= 0;
}

export function withoutPasswords(xml: string): string {
  return xml.replace(PASSWORD, '$1');
}

/** Gives each console that had a password the one that `source` has, or else one that nobody knows. */
export function withPasswords(xml: string, source = ''): string {
  const known = new Map([...source.matchAll(PASSWORD)].map(([, , type, password]) => [type, password]));
  // VNC takes eight characters at most.
  const unknown = () => randomBytes(6).toString('base64url');
  return xml.replace(PASSWORD, (_, head: string, type: string) => head + (known.get(type) ?? unknown()));
}

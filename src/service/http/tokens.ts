import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../controller/clock.ts';
import { digest } from '../../controller/jobs/job-tokens.ts';
import { InputError } from '../../core/input-error.ts';
import { type Identity, type Role, ROLES } from '../views/schemas.ts';

export interface TokenSource extends Identity {
  readonly file: string;
}

/** Shorter ones can be guessed, at the rate that the API allows. */
const SHORTEST_TOKEN = 16;

export const bearerOf = (authorization = ''): string | undefined => /^Bearer +(\S+) *$/i.exec(authorization)?.[1];

export const tokenPath = (directory: string, role: Role): string => join(directory, `${role}.token`);

export function checkedToken(text: string, origin: string): string {
  const token = text.trim();
  if (!/^[!-~]+$/.test(token)) throw new InputError(`${origin} must hold one token of printable ASCII, without spaces`);
  return token;
}

export function readToken(file: string): string {
  try {
    // A group may be given a token. Everybody may not.
    if (statSync(file).mode & 0o007) throw new Error('everyone has access to it; run chmod 600 on it');
    return checkedToken(readFileSync(file, 'utf8'), 'it');
  } catch (error) {
    throw new InputError(`cannot use the token in ${file}: ${messageOf(error)}`);
  }
}

function generated(file: string): string {
  if (!existsSync(file)) {
    writeFileSync(`${file}.new`, `${randomBytes(32).toString('base64url')}\n`, { mode: 0o600, flush: true });
    renameSync(`${file}.new`, file);
  }
  return readToken(file);
}

/** Who may call the API. */
export class Tokens {
  private readonly identities = new Map<string, Identity>();

  /** Each role has a token in `directory`, made on first use. `operator` replaces the one of that role. */
  constructor(directory: string, named: readonly TokenSource[], operator?: string) {
    for (const role of ROLES) {
      this.add(
        role === 'operator' && operator
          ? checkedToken(operator, 'VMSHIFT_TOKEN')
          : generated(tokenPath(directory, role)),
        { name: role, role },
      );
    }
    for (const { name, role, file } of named) this.add(readToken(file), { name, role });
  }

  identify(authorization: string | undefined): Identity | undefined {
    const token = bearerOf(authorization);
    return token === undefined ? undefined : this.identities.get(digest(token));
  }

  private add(token: string, identity: Identity): void {
    if (token.length < SHORTEST_TOKEN)
      throw new InputError(
        `the token of ${identity.name} has fewer than ${SHORTEST_TOKEN} characters. Make one with: openssl rand -hex 24`,
      );
    const other = this.identities.get(digest(token));
    if (other) throw new InputError(`${identity.name} and ${other.name} have the same token`);
    this.identities.set(digest(token), identity);
  }
}

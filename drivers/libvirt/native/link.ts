import { ERROR } from '../constants.ts';
import { LibvirtError } from '../errors.ts';
import * as c from './bindings.ts';
import type { FreeFunction, Pointer, RemoteFunction } from './bindings.ts';
import { borrow, giveBack } from './connections.ts';

export interface Request {
  /** The parent has stopped waiting, so nothing more may be asked of the host. */
  cancelled: boolean;
  readonly onProgress?: (fraction: number) => void;
  /** Called whenever the host has answered something. */
  readonly onExchange?: () => void;
}

/**
 * One request's sole use of a connection. libvirt's last error belongs to a thread, and calls run on any thread,
 * so errors are read from the connection instead. That is exact as long as its calls are made one at a time.
 */
export class Link {
  readonly uri: string;
  readonly connection: Pointer;
  readonly request: Request;
  readonly #cleanUps: (() => unknown)[] = [];

  private constructor(uri: string, connection: Pointer, request: Request) {
    this.uri = uri;
    this.connection = connection;
    this.request = request;
  }

  static async use<T>(uri: string, request: Request, work: (link: Link) => Promise<T>): Promise<T> {
    const link = new Link(uri, await borrow(uri), request);
    try {
      return await work(link);
    } finally {
      for (const cleanUp of link.#cleanUps.reverse()) await cleanUp();
      giveBack(uri, link.connection);
    }
  }

  /** Runs when the request ends, latest first. */
  defer(cleanUp: () => unknown): void {
    this.#cleanUps.push(cleanUp);
  }

  async call(name: RemoteFunction, ...parameters: unknown[]): Promise<number> {
    return (await this.#invoke(name, parameters)) as number;
  }

  async text(name: RemoteFunction, ...parameters: unknown[]): Promise<string> {
    return c.takeString((await this.#invoke(name, parameters)) as Pointer);
  }

  /** An object that lives until the request ends. */
  async object(free: FreeFunction, name: RemoteFunction, ...parameters: unknown[]): Promise<Pointer> {
    const object = (await this.#invoke(name, parameters)) as Pointer;
    this.defer(() => c.local[free](object));
    return object;
  }

  async list(
    free: FreeFunction,
    name: RemoteFunction,
    flags: number,
    owner: Pointer = this.connection,
  ): Promise<Pointer[]> {
    const array: [Pointer | null] = [null];
    const count = await this.call(name, owner, array, flags);
    const objects = c.readPointers(array[0], count);
    c.free(array[0]);
    this.defer(() => objects.forEach((object) => c.local[free](object)));
    return objects;
  }

  domain(uuid: string): Promise<Pointer> {
    return this.object('virDomainFree', 'virDomainLookupByUUIDString', this.connection, uuid);
  }

  async #invoke(name: RemoteFunction, parameters: unknown[]): Promise<number | Pointer> {
    if (this.request.cancelled) throw new LibvirtError('cancelled', ERROR.noAnswer);
    c.local.virConnResetLastError(this.connection);
    const result = await c.remote[name](...parameters);
    this.request.onExchange?.();
    if (result !== null && result >= 0) return result;
    const error = c.local.virConnGetLastError(this.connection) as Pointer | null;
    throw error ? c.readError(error) : new LibvirtError(`${name} failed`);
  }
}

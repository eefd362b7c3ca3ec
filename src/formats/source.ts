import { isAscii, isUtf8 } from 'node:buffer';
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { getSystemErrorMap, promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { InputError } from '../core/input-error.ts';
import { checkHeap } from './heap.ts';

/** A file's text, and what messages call it. */
export interface Source {
  readonly name: string;
  readonly text: string;
}

/** The same before it is decoded. */
export interface RawSource {
  readonly name: string;
  readonly bytes: Buffer;
}

export const MIB = 2 ** 20;

/** Before and after unzipping. V8's longest string is just above it. */
export const MAX_FILE_BYTES = 500 * MIB;

/** Reads UTF-8 text, plain or gzipped, from a path or, for `-`, from standard input. */
export async function readSource(path: string, maxBytes = MAX_FILE_BYTES): Promise<Source> {
  return decode(await readBytes(path, maxBytes));
}

/** For a small, plain file that another file names. */
export function readSourceSync(name: string, maxBytes: number): Source {
  try {
    const stats = statSync(name);
    if (!stats.isFile()) throw new InputError(`${name}: it is not a file`);
    if (stats.size > maxBytes) throw new InputError(tooLarge(name, maxBytes));
    return decode({ name, bytes: readFileSync(name) });
  } catch (error) {
    throw unreadable(name, error);
  }
}

export function decode({ name, bytes }: RawSource): Source {
  if (!isUtf8(bytes)) throw new InputError(`${name}: it is not UTF-8 text; save it as UTF-8`);
  checkHeap(name, bytes.length * (isAscii(bytes) ? 1 : 2));
  return { name, text: new TextDecoder().decode(bytes) };
}

export async function readBytes(path: string, maxBytes = MAX_FILE_BYTES): Promise<RawSource> {
  const name = path === '-' ? 'standard input' : path;
  try {
    let bytes = await readAll(path, name, maxBytes);
    if (bytes[0] === 0x1f && bytes[1] === 0x8b)
      bytes = await promisify(gunzip)(bytes, {
        maxOutputLength: maxBytes,
        chunkSize: unzippedSizeHint(bytes, maxBytes),
      });
    return { name, bytes };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ERR_BUFFER_TOO_LARGE') throw new InputError(`${tooLarge(name, maxBytes)} once unzipped`);
    if (code?.startsWith('Z_')) throw new InputError(`${name}: the gzip data is truncated or damaged (${message})`);
    throw unreadable(name, error);
  }
}

async function readAll(path: string, name: string, maxBytes: number): Promise<Buffer> {
  // A pipe or a device has no size to go by, and may keep a reader waiting.
  const stats = path === '-' ? undefined : statSync(path);
  if (stats?.isFile() && stats.size > 0 && stats.size <= maxBytes) return readFileSync(path);
  const chunks: Buffer[] = [];
  let size = 0;
  const stream = path === '-' ? process.stdin : createReadStream(path, { highWaterMark: 4 * MIB });
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > maxBytes) throw new InputError(tooLarge(name, maxBytes));
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** gzip ends with the unzipped size. One buffer of that size saves copying, and a wrong figure costs only that. */
function unzippedSizeHint(zipped: Buffer, maxBytes: number): number {
  const stated = zipped.length < 4 ? 0 : zipped.readUInt32LE(zipped.length - 4);
  return stated < MIB || stated > maxBytes ? MIB : stated + 1;
}

function tooLarge(name: string, maxBytes: number): string {
  return `${name}: it is larger than the limit of ${maxBytes / MIB} MiB`;
}

function unreadable(name: string, error: unknown): unknown {
  const { errno, syscall, message } = error as NodeJS.ErrnoException;
  if (syscall === undefined) return error;
  return new InputError(`${name}: cannot read it: ${getSystemErrorMap().get(errno!)?.[1] ?? message}`);
}

/** Such as `cluster.yaml:12:7`. */
export function placeAt({ name, text }: Source, offset: number): string {
  let line = 1;
  let lineStart = 0;
  for (let end = text.indexOf('\n'); end >= 0 && end < offset; end = text.indexOf('\n', lineStart)) {
    line++;
    lineStart = end + 1;
  }
  return `${name}:${line}:${offset - lineStart + 1}`;
}

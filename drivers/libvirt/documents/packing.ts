// Domain XML repeats itself so much that a hundred definitions shrink to the size of a few.
import { deflateSync, inflateSync } from 'node:zlib';

export const pack = (json: string): string => deflateSync(json).toString('base64');

/** Throws if the text is damaged. */
export const unpack = (packed: string): unknown => JSON.parse(inflateSync(Buffer.from(packed, 'base64')).toString());

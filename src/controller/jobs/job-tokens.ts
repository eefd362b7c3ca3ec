/** The tokens with which a job's guests call the controller. */
import { createHash, randomBytes } from 'node:crypto';

const PREFIX = 'job.';

/** Looking up a digest takes no time that depends on how much of a guess is right. */
export const digest = (token: string): string => createHash('sha256').update(token).digest('base64');

export const newJobToken = (): string => PREFIX + randomBytes(32).toString('base64url');
export const isJobToken = (token: string): boolean => token.startsWith(PREFIX);

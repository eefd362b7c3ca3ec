/** An application's tree of groups, as cluster files, scenarios and job files all write it. */
import { z } from 'zod';
import type { Tree } from '../core/groups.ts';
import { labelsSchema, nameSchema, namesSchema, plainNameSchema } from './schemas.ts';

const MOST_LEVELS = 5;

export const scopeFields = {
  within: namesSchema
    .refine((levels) => levels.length > 0, 'expected at least one label')
    .transform((levels) => (levels.length === 1 ? levels[0] : levels))
    .optional()
    .describe('A label of which the hosts share one value, or several to fall back through: [rack, site, anywhere]'),
  hostLabels: labelsSchema.optional().describe('It runs only on hosts with these labels'),
};

const termsFields = {
  name: plainNameSchema,
  ...scopeFields,
  spread: z.boolean().optional().describe('No two of its VMs share a host'),
  apart: z
    .strictObject({ from: namesSchema, by: nameSchema.optional() })
    .optional()
    .describe('It shares no host or, with "by", no value of that label with these groups'),
  beside: nameSchema.optional().describe('A VM of another job, on whose host it runs'),
  after: namesSchema.optional().describe('It starts after these groups, and stops before them'),
  signalsReady: z.boolean().optional().describe('What starts after it also waits for its signal'),
};

/** `leaf` has the keys by which a group describes VMs of its own. A group has those, or `groups`. */
export function groupsSchema<Leaf extends z.ZodObject>(
  leaf: Leaf,
  levels = MOST_LEVELS,
): z.ZodType<Tree<z.output<Leaf>>[]> {
  const keys = Object.keys(leaf.shape);
  const needed = keys.filter((key) => !(leaf.shape[key] as z.ZodType).safeParse(undefined).success);
  const below = levels > 1 ? groupsSchema(leaf, levels - 1) : z.never(`groups nest at most ${MOST_LEVELS} deep`);
  const group = z
    .strictObject({ ...termsFields, ...leaf.partial().shape, groups: below.optional() })
    .check(({ value, issues }) => {
      const written = value as Record<string, unknown>;
      const key = value.groups
        ? keys.find((each) => written[each] !== undefined)
        : needed.find((each) => written[each] === undefined);
      const message = 'a group that has "groups" has no VMs of its own';
      if (key !== undefined) issues.push({ code: 'custom', input: value, path: [key], message });
    });
  return z.array(group).min(1) as z.ZodType as z.ZodType<Tree<z.output<Leaf>>[]>;
}

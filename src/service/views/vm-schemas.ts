/** What the API answers about single VMs. */
import { z } from 'zod';
import { planDetailView, vmView } from './schemas.ts';

const text = z.string();

export const vmListView = z.object({ total: z.int(), vms: z.array(vmView) });

export const vmDetailView = vmView.extend({
  labels: z.record(text, text),
  notes: z.array(text).describe('What bears on its next move: a pin, a rest, a failure, a plan under way'),
  history: z
    .array(
      z.object({
        at: z.iso.datetime(),
        kind: text.describe("An action's kind or, for what vmshift did not do, a notice's"),
        message: text,
        plan: z.int().optional(),
        by: text.optional().describe('Who approved the plan'),
      }),
    )
    .describe('Its latest moves, starts and stops, those made by hand included. Oldest first'),
});

export const hostChoiceView = z.object({
  host: text,
  verdict: z.enum(['here', 'open', 'full', 'excluded']).describe('On a `full` host, a migration tries to make room'),
  reasons: z.array(text),
});

export const proposalView = z.object({
  plan: planDetailView.optional().describe('It awaits approval. Absent if there is nothing to do'),
});

export type VmListView = z.infer<typeof vmListView>;
export type VmDetailView = z.infer<typeof vmDetailView>;
export type HostChoiceView = z.infer<typeof hostChoiceView>;

/** The calls about single VMs. */
import { z } from 'zod';
import { Refusal } from '../../controller/context.ts';
import { hostChoicesOf } from '../../controller/vms/host-choices.ts';
import {
  keepStopped,
  migrationRequest,
  startRequest,
  stopRequest,
  type VmRequest,
} from '../../controller/vms/vm-requests.ts';
import { nameSchema } from '../../formats/schemas.ts';
import { planDetailOf } from '../views/plans.ts';
import { hostChoiceView, proposalView, vmDetailView, vmListView } from '../views/vm-schemas.ts';
import { vmDetailOf, vmListOf, vmNamed } from '../views/vms.ts';
import { type Call, page, type Route, route, search } from './route.ts';

const destination = z.strictObject({ host: nameSchema.optional().describe('Default: the planner chooses') });

async function propose(
  { service: { engine }, name, signal }: Call,
  request: VmRequest,
): Promise<z.infer<typeof proposalView>> {
  vmNamed(engine, name);
  const sinceMs = engine.context.clock.nowMs();
  const { result, plan } = await engine.requests.plan({ ...request, origin: 'command', sinceMs, signal });
  if (result.outcome !== 'planned') throw new Refusal(409, result.explanation.summary);
  return { plan: plan && planDetailOf(engine, plan.record.id) };
}

const AWAITS = 'The plan awaits approval, in any mode. 409 says why there is none';

export const VM_ROUTES: readonly Route[] = [
  route('GET /vms', 'reader', 'The VMs, by name', {
    query: page(1_000_000).extend({ search }),
    answer: vmListView,
    handle: ({ service, query }) => vmListOf(service.engine, query),
  }),
  route('GET /vms/:name', 'reader', 'A VM and its history', {
    answer: vmDetailView,
    handle: ({ service, name }) => vmDetailOf(service.engine, name),
  }),
  route('GET /vms/:name/hosts', 'reader', 'For each host, whether the VM may run there now, and why not', {
    answer: z.array(hostChoiceView),
    handle: ({ service: { engine }, name }) => hostChoicesOf(engine, vmNamed(engine, name).name),
  }),
  route('POST /vms/:name/migrate', 'operator', `Plan a VM's migration, making room if need be. ${AWAITS}`, {
    body: destination.extend({ allowCpuOverload: z.boolean().optional() }).prefault({}),
    answer: proposalView,
    handle: (call) => propose(call, migrationRequest({ vm: call.name, ...call.body }, call.who.name)),
  }),
  route('POST /vms/:name/start', 'operator', `Plan a VM's start or resume. ${AWAITS}`, {
    body: destination.prefault({}),
    answer: proposalView,
    handle: (call) => propose(call, startRequest([{ vm: call.name, ...call.body }], call.who.name)),
  }),
  route('POST /vms/:name/stop', 'operator', `Plan a VM's shutdown. ${AWAITS}`, {
    answer: proposalView,
    async handle(call) {
      const proposal = await propose(call, stopRequest([call.name], call.who.name));
      await keepStopped(call.service.engine, [call.name], call.who);
      return proposal;
    },
  }),
];

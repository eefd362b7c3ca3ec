import { defineBuiltIn } from '../../define.ts';

/** At most so many migrations, of some VMs or of all, are under way into and out of one host, or in the whole cluster. */
export const maxMigrations = defineBuiltIn({
  fields: { vms: 'vms?', perHost: 'limit?', perCluster: 'limit?' },
  expand({ vms, perHost = Infinity, perCluster = Infinity }, draft, rule) {
    const limit = { kind: 'migrationLimit', rule, vms: vms ?? 'all' } as const;
    if (perHost < Infinity) draft.add({ ...limit, per: 'host', max: perHost });
    if (perCluster < Infinity) draft.add({ ...limit, per: 'cluster', max: perCluster });
  },
});

import { randomUUID } from 'node:crypto';
import { PROBE_PREFIX } from '../monitor/describe.ts';
import { attempt } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import { migrationTo } from '../operations/migrate.ts';
import type { Site } from '../site.ts';
import { element, formatXml } from '../documents/xml.ts';

const PROBE_TIMEOUT_MS = 30_000;

/** Migrates a transient domain that has no disk and never runs, and removes it. Resolves to what went wrong, if anything. */
export async function probeMigration(
  site: Site,
  from: HostClient,
  to: HostClient,
  guestType: string,
): Promise<string | undefined> {
  const uuid = randomUUID();
  const [type, arch] = guestType.split('/');
  const domain = element(
    'domain',
    { type },
    element('name', {}, PROBE_PREFIX + uuid),
    element('uuid', {}, uuid),
    element('memory', { unit: 'MiB' }, '16'),
    element('os', {}, element('type', { arch }, 'hvm')),
  );
  const options = { timeoutMs: PROBE_TIMEOUT_MS };
  const result = await attempt(
    from
      .run(options, 'createPaused', formatXml(domain))
      .then(() => from.run(options, 'migrate', uuid, migrationTo(site, to))),
  );
  await Promise.all([from, to].map((host) => attempt(host.ask('tell', uuid, 'destroy'))));
  return result instanceof Error ? result.message : undefined;
}

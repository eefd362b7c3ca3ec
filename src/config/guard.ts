import { InputError } from '../core/input-error.ts';
import type { Backend, Finding } from '../plugin/backend/backend.ts';
import { findingsOf } from '../plugin/backend/census.ts';
import type { BackendParts } from '../plugin/backend/define.ts';
import type { Driver } from '../plugin/backend/driver.ts';
import { extend } from '../plugin/backend/extend.ts';
import { failure } from '../plugin/backend/preconditions.ts';
import { describeThrown } from '../plugin/load.ts';

/** A whole back end from the parts that a definition gave. A driver that throws fails its operation, and is named. */
export function guarded(name: string, parts: BackendParts): Backend {
  if (typeof parts?.monitor?.observe !== 'function' || typeof parts.driver?.execute !== 'function')
    throw new InputError(`back end ${name}: open must return { monitor: { observe }, driver: { execute } }`);

  const driver: Driver = {
    async execute(operation, context) {
      try {
        const outcome = await parts.driver.execute(operation, context);
        return typeof outcome?.ok === 'boolean'
          ? outcome
          : failure(`back end ${name} returned neither DONE nor a failure`);
      } catch (error) {
        return failure(`back end ${name} threw ${describeThrown(error)}`);
      }
    },
  };
  const fix = `Check the settings of the ${name} back end.`;
  const diagnose = async (signal?: AbortSignal): Promise<Finding[]> =>
    findingsOf(await parts.monitor.observe(signal), 'connection', fix);
  async function close(): Promise<void> {
    await Promise.all([parts.monitor.close?.(), parts.driver.close?.()]);
  }
  return extend(parts, {
    driver,
    diagnose: parts.diagnose?.bind(parts) ?? diagnose,
    contents: parts.contents?.bind(parts) ?? (async () => undefined),
    close: parts.close?.bind(parts) ?? close,
  });
}

// A controller that kills itself at a chosen point of its operations.
import { Bridge } from '../../drivers/libvirt/hosts/bridge.ts';
import { createLibvirtBackend, type LibvirtOptions } from '../../drivers/libvirt/index.ts';
import type { Operation } from '../../src/plugin/backend/driver.ts';

export interface Doom {
  options: LibvirtOptions;
  operations: (Operation | { kind: 'takeOver' | 'handBack'; vm: string })[];
  /** At the first progress that is reported, once a call of this name has returned, or once so many changes have been made. */
  at: 'progress' | { after: string } | { changes: number } | { during: string; ms: number };
}

const CHANGES =
  /^(define|undefine|setAutostart|setLiveMetadata|tell|save|restorePaused|migrate|copyFile|createFile|deleteFile)$/;
const { options, operations, at } = JSON.parse(process.argv[2]) as Doom;
const die = () => process.kill(process.pid, 'SIGKILL');
const { call } = Bridge.prototype as { call: (...parameters: unknown[]) => Promise<unknown> };
let changes = 0;

Object.assign(Bridge.prototype, {
  async call(uri: string, name: string, ...rest: unknown[]) {
    const point: { after?: string; changes?: number; during?: string; ms?: number } = at === 'progress' ? {} : at;
    if (point.during === name) setTimeout(die, point.ms);
    const result = await call.call(this, uri, name, ...rest);
    if (point.after === name || (CHANGES.test(name) && ++changes === point.changes)) die();
    return result;
  },
});

const backend = createLibvirtBackend(options);
for (const operation of operations) {
  const onProgress = () => at === 'progress' && die();
  const outcome = await (operation.kind === 'takeOver' || operation.kind === 'handBack'
    ? backend.autostart[operation.kind](operation.vm)
    : backend.driver.execute(operation as Operation, { signal: new AbortController().signal, onProgress }));
  if (!outcome.ok) throw new Error(outcome.message);
}
await backend.close();

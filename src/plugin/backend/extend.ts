import type { Backend } from './backend.ts';
import type { BackendParts } from './define.ts';

/** A back end with some parts replaced. Unlike a spread, this keeps the methods of one that is a class instance. */
export function extend(backend: Backend, parts: Partial<Backend>): Backend;
export function extend(backend: BackendParts, parts: Partial<Backend> & Omit<Backend, 'monitor' | 'driver'>): Backend;
export function extend(backend: BackendParts, parts: Partial<Backend>): BackendParts {
  return {
    monitor: backend.monitor,
    driver: backend.driver,
    chooseMigrationMethods: backend.chooseMigrationMethods?.bind(backend),
    autostart: backend.autostart,
    hostRecords: backend.hostRecords,
    provisioner: backend.provisioner,
    checkpointer: backend.checkpointer,
    diagnose: backend.diagnose?.bind(backend),
    diagnoseRestarts: backend.diagnoseRestarts?.bind(backend),
    contents: backend.contents?.bind(backend),
    claim: backend.claim?.bind(backend),
    recover: backend.recover?.bind(backend),
    setPoweredOff: backend.setPoweredOff?.bind(backend),
    close: backend.close?.bind(backend),
    ...parts,
  };
}

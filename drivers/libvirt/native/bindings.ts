import { promisify } from 'node:util';
import koffi from 'koffi';
import { LibvirtError, type ErrorDetail } from '../errors.ts';

export type Pointer = bigint;

// A call that blocks holds one of these slots, and runs on a stack of this size.
koffi.config({ ...koffi.config(), max_async_calls: 2048, async_stack_size: 1024 * 1024 });

const library = koffi.load(process.platform === 'darwin' ? 'libvirt.0.dylib' : 'libvirt.so.0');

type Prototypes = Record<string, string>;
const declare = (name: string, prototype: string) => library.func(prototype.replace('(', ` ${name}(`));

/** Functions that may wait for a host. Each call runs on a thread of its own. */
const REMOTE = {
  virEventRunDefaultImpl: 'int()',
  virConnectOpenAuth: 'void*(str, void*, uint)',
  virConnectClose: 'int(void*)',
  virConnectIsAlive: 'int(void*)',
  virConnectSetKeepAlive: 'int(void*, int, uint)',
  virConnectGetHostname: 'void*(void*)',
  virConnectGetCapabilities: 'void*(void*)',
  virConnectGetDomainCapabilities: 'void*(void*, str, str, str, str, uint)',
  virConnectBaselineCPU: 'void*(void*, str*, uint, uint)',
  virConnectListAllDomains: 'int(void*, _Out_ void**, uint)',
  virConnectListAllNetworks: 'int(void*, _Out_ void**, uint)',
  virConnectListAllInterfaces: 'int(void*, _Out_ void**, uint)',
  virConnectListAllStoragePools: 'int(void*, _Out_ void**, uint)',
  virConnectGetAllDomainStats: 'int(void*, uint, _Out_ void**, uint)',
  virConnectDomainEventRegisterAny: 'int(void*, void*, int, void*, void*, void*)',
  virConnectDomainEventDeregisterAny: 'int(void*, int)',
  virNodeGetInfo: 'int(void*, void*)',
  virDomainLookupByUUIDString: 'void*(void*, str)',
  virDomainGetState: 'int(void*, _Out_ int*, _Out_ int*, uint)',
  virDomainGetInfo: 'int(void*, void*)',
  virDomainGetControlInfo: 'int(void*, void*, uint)',
  virDomainGetBlockInfo: 'int(void*, str, void*, uint)',
  virDomainGetXMLDesc: 'void*(void*, uint)',
  virDomainGetJobStats: 'int(void*, _Out_ int*, _Out_ void**, _Out_ int*, uint)',
  virDomainDefineXML: 'void*(void*, str)',
  virDomainUndefineFlags: 'int(void*, uint)',
  virDomainSetAutostart: 'int(void*, int)',
  virDomainSetMetadata: 'int(void*, int, str, str, str, uint)',
  virDomainCreate: 'int(void*)',
  virDomainCreateXML: 'void*(void*, str, uint)',
  virDomainShutdown: 'int(void*)',
  virDomainDestroy: 'int(void*)',
  virDomainSuspend: 'int(void*)',
  virDomainResume: 'int(void*)',
  virDomainPMWakeup: 'int(void*, uint)',
  virDomainAbortJob: 'int(void*)',
  virDomainSave: 'int(void*, str)',
  virDomainRestoreFlags: 'int(void*, str, str, uint)',
  virDomainSaveImageGetXMLDesc: 'void*(void*, str, uint)',
  virDomainMigrate3: 'void*(void*, void*, void*, uint, uint)',
  virDomainListGetStats: 'int(void**, uint, _Out_ void**, uint)',
  virDomainListAllSnapshots: 'int(void*, _Out_ void**, uint)',
  virDomainSnapshotGetXMLDesc: 'void*(void*, uint)',
  virDomainSnapshotIsCurrent: 'int(void*, uint)',
  virDomainSnapshotCreateXML: 'void*(void*, str, uint)',
  virDomainSnapshotDelete: 'int(void*, uint)',
  virStoragePoolLookupByName: 'void*(void*, str)',
  virStoragePoolRefresh: 'int(void*, uint)',
  virStoragePoolCreateXML: 'void*(void*, str, uint)',
  virStoragePoolDestroy: 'int(void*)',
  virStoragePoolGetXMLDesc: 'void*(void*, uint)',
  virStorageVolLookupByName: 'void*(void*, str)',
  virStorageVolCreateXML: 'void*(void*, str, uint)',
  virStorageVolGetXMLDesc: 'void*(void*, uint)',
  virStorageVolDelete: 'int(void*, uint)',
  virStorageVolDownload: 'int(void*, void*, uint64, uint64, uint)',
  virStorageVolUpload: 'int(void*, void*, uint64, uint64, uint)',
  virSecretDefineXML: 'void*(void*, str, uint)',
  virSecretLookupByUsage: 'void*(void*, int, str)',
  virSecretGetXMLDesc: 'void*(void*, uint)',
  virSecretUndefine: 'int(void*)',
  virStreamNew: 'void*(void*, uint)',
  virStreamRecv: 'int(void*, void*, size_t)',
  virStreamSend: 'int(void*, void*, size_t)',
  virStreamFinish: 'int(void*)',
  virStreamAbort: 'int(void*)',
} satisfies Prototypes;

/** Functions that only touch this process's memory. */
const LOCAL = {
  virInitialize: 'int()',
  virEventRegisterDefaultImpl: 'int()',
  virSetErrorFunc: 'void(void*, void*)',
  virConnSetErrorFunc: 'void(void*, void*, void*)',
  virConnGetLastError: 'void*(void*)',
  virConnResetLastError: 'void(void*)',
  virConnectRef: 'int(void*)',
  virDomainGetID: 'int(void*)',
  virDomainGetName: 'str(void*)',
  virDomainGetUUIDString: 'int(void*, void*)',
  virNetworkGetName: 'str(void*)',
  virInterfaceGetName: 'str(void*)',
  virStoragePoolGetName: 'str(void*)',
  virDomainFree: 'int(void*)',
  virDomainSnapshotGetName: 'str(void*)',
  virDomainSnapshotFree: 'int(void*)',
  virNetworkFree: 'int(void*)',
  virInterfaceFree: 'int(void*)',
  virStoragePoolFree: 'int(void*)',
  virStorageVolFree: 'int(void*)',
  virSecretFree: 'int(void*)',
  virStreamFree: 'int(void*)',
  virDomainStatsRecordListFree: 'void(void*)',
  virTypedParamsAddString: 'int(_Inout_ void**, _Inout_ int*, _Inout_ int*, str, str)',
  virTypedParamsAddULLong: 'int(_Inout_ void**, _Inout_ int*, _Inout_ int*, str, uint64)',
  virTypedParamsFree: 'void(void*, int)',
} satisfies Prototypes;

export type RemoteFunction = keyof typeof REMOTE;
export type FreeFunction = Extract<keyof typeof LOCAL, `${string}Free`>;

export const remote = Object.fromEntries(
  Object.entries(REMOTE).map(([name, prototype]) => [name, promisify(declare(name, prototype).async)]),
) as Record<RemoteFunction, (...parameters: unknown[]) => Promise<number | Pointer | null>>;

export const local = Object.fromEntries(
  Object.entries(LOCAL).map(([name, prototype]) => [name, declare(name, prototype)]),
) as unknown as Record<keyof typeof LOCAL, (...parameters: unknown[]) => unknown>;

/** A native function that ignores its arguments and changes nothing, to stand as an error handler. */
export const SILENT_HANDLER: unknown = library.symbol('virGetLastErrorCode');

const ERROR_HEAD = koffi.struct({
  code: 'int',
  origin: 'int',
  message: 'str',
  level: 'int',
  unused: koffi.array('void*', 5),
  errno: 'int',
});
const STATS_RECORD = koffi.struct({ domain: 'void*', parameters: 'void*', count: 'int' });
const NODE_INFO = koffi.struct({ model: koffi.array('char', 32), memoryKiB: 'ulong', cpus: 'uint' });
const DOMAIN_INFO = koffi.struct({
  state: 'uchar',
  mostKiB: 'ulong',
  nowKiB: 'ulong',
  vcpus: 'ushort',
  cpuNs: 'uint64',
});
const PARAMETER = { bytes: 96, nameBytes: 80, valueOffset: 88 };
const NUMBER_TYPES: Record<number, string> = { 1: 'int', 2: 'uint', 3: 'int64', 4: 'uint64', 5: 'double' };

export function readError(error: Pointer): LibvirtError {
  const { code, message, origin, errno } = koffi.decode(error, ERROR_HEAD) as LibvirtError & ErrorDetail;
  return new LibvirtError(message, code, { origin, errno });
}

/**
 * The kinds of credential that virsh offers, without which SASL finds no mechanism to use. There is no function to
 * ask for them, so libvirt takes them from its authentication file or fails.
 */
export const LOGIN: unknown = (() => {
  const kinds = Object.values({ name: 2, passphrase: 5, prompt: 6, silentPrompt: 7, realm: 8, external: 9 });
  const list: unknown = koffi.alloc('int', kinds.length);
  koffi.encode(list, 'int', kinds, kinds.length);
  const type = koffi.struct({ kinds: 'void*', count: 'uint', ask: 'void*', data: 'void*' });
  const login: unknown = koffi.alloc(type, 1);
  koffi.encode(login, type, { kinds: list, count: kinds.length, ask: null, data: null });
  return login;
})();

/** Takes the errors that belong to no connection. */
export function onStrayError(handle: (error: Pointer) => void): void {
  const type = koffi.pointer(koffi.proto('void', ['void*', 'void*']));
  local.virSetErrorFunc(
    null,
    koffi.register((_: unknown, error: Pointer) => handle(error), type),
  );
}

/** A native function that takes lifecycle events. The domain lives only as long as the call. */
export function lifecycleCallback(
  handle: (connection: Pointer, domain: Pointer, event: number, detail: number) => void,
): unknown {
  return koffi.register(handle, koffi.pointer(koffi.proto('void', ['void*', 'void*', 'int', 'int', 'void*'])));
}

export function uuidOf(domain: Pointer): string {
  const text = Buffer.alloc(37);
  local.virDomainGetUUIDString(domain, text);
  return text.toString('latin1', 0, 36);
}

export function readCpuNs(info: Buffer): number {
  return Number((koffi.decode(info, DOMAIN_INFO) as { cpuNs: number | bigint }).cpuNs);
}

export function readNodeInfo(info: Buffer): { memoryKiB: number; cpus: number } {
  return koffi.decode(info, NODE_INFO) as { memoryKiB: number; cpus: number };
}

export function readStatsRecord(record: Pointer): { domain: Pointer; parameters: Pointer; count: number } {
  return koffi.decode(record, STATS_RECORD) as { domain: Pointer; parameters: Pointer; count: number };
}

export function readPointers(array: Pointer | null, count: number): Pointer[] {
  return count === 0 ? [] : Array.from(koffi.decode(array, 'void*', count) as Pointer[]);
}

/** The numeric members of a list of typed parameters. */
export function readNumbers(parameters: Pointer | null, count: number): Map<string, number> {
  const numbers = new Map<string, number>();
  for (let offset = 0; offset < count * PARAMETER.bytes; offset += PARAMETER.bytes) {
    const type = NUMBER_TYPES[koffi.decode(parameters, offset + PARAMETER.nameBytes, 'int') as number];
    const name = koffi.decode(parameters, offset, 'char', -1) as string;
    if (type) numbers.set(name, Number(koffi.decode(parameters, offset + PARAMETER.valueOffset, type)));
  }
  return numbers;
}

export function free(memory: Pointer | null): void {
  if (memory) koffi.free(memory);
}

/** Reads and frees a string that the caller owns. */
export function takeString(memory: Pointer): string {
  const text = koffi.decode(memory, 'char', -1) as string;
  free(memory);
  return text;
}

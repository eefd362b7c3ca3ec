// Values from libvirt's public headers, which never change once released.

export const STATE = { paused: 3, shutOff: 5, crashed: 6, suspendedToRam: 7 } as const;
export const PAUSED = { migration: 2, startingUp: 11 } as const;
/** The reason that a domain is shut off, while nothing has happened to it since it was saved. */
export const SAVED = 5;
/** The reasons that show that it has run. */
export const SHUT_OFF = { shutdown: 1, destroyed: 2, crashed: 3, migrated: 4, daemon: 8 } as const;

export const MIGRATE = {
  live: 1 << 0,
  persistDestination: 1 << 3,
  undefineSource: 1 << 4,
  arrivePaused: 1 << 5,
  copyWholeDisks: 1 << 6,
  copyTopImages: 1 << 7,
  abortOnIoError: 1 << 12,
  autoConverge: 1 << 13,
  tls: 1 << 16,
} as const;

export const UNDEFINE = { nvram: 1 << 2, keepNvram: 1 << 3, keepTpm: 1 << 6 } as const;

export const ERROR = {
  /** Not libvirt's: the call was given up without an answer, and may yet take effect. */
  noAnswer: -1,
  noSupport: 3,
  operationFailed: 9,
  denied: 29,
  system: 38,
  noDomain: 42,
  noVolume: 50,
  operationInvalid: 55,
  configUnsupported: 67,
  migrationUnsafe: 81,
  operationUnsupported: 84,
  cpuIncompatible: 91,
} as const;

/** The part of libvirt that compares processors. */
export const FROM_CPU_DRIVER = 31;

/** Server names that mean a different machine on each host. */
export const OWN_ADDRESS = /^(localhost.*|127\.0\.0\.1|::1)$/;

/** The names of the transient pools through which files are reached. The first part tells whose process opened one. */
export const OWN_POOL = /^vmshift-([0-9a-f]{6})-[0-9a-f]{12}-\d+$/;

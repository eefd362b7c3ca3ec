import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { promisify } from 'node:util';
import {
  type Command,
  compileCommand,
  failure,
  InputError,
  localShell,
  rootMessage,
  type RunResult,
  Script,
  sh,
  shellOn,
  type SshSettings,
} from '../../src/plugin/backend/index.ts';

export interface IpmiSettings {
  /** The management controller's name or address. */
  readonly address: string;
  readonly user: string;
  /** The password is in one of these, and never on a command line. */
  readonly passwordFile?: string;
  readonly passwordVariable?: string;
  readonly port?: number;
  /** Default: lanplus. */
  readonly interface?: string;
  /** Such as 3 or 17. Default: ipmitool asks the controller, which takes 10 s where that does not answer. */
  readonly cipherSuite?: number;
}

export interface WakeOnLanSettings {
  readonly mac: string;
  /** Default: 255.255.255.255, port 9. */
  readonly broadcast?: string;
  readonly port?: number;
}

/** Runs on the controller, or over ssh at `destination`. `{host}` is the host's name. */
export interface CommandHook {
  readonly command: Command;
  readonly destination?: string;
}

export type Hook = (signal: AbortSignal) => Promise<RunResult>;

export function commandHook(
  title: string,
  host: string,
  { command, destination }: CommandHook,
  ssh?: SshSettings,
): Hook {
  const script = compileCommand(title, command, ['host'])({ host });
  if (!(script instanceof Script)) throw new InputError(script.message);
  const shell = destination === undefined ? localShell : shellOn({ name: destination }, ssh);
  return (signal) => shell(script, { signal });
}

export function ipmiHook(host: string, ipmi: IpmiSettings, verb: 'on' | 'soft' | 'off' | 'status'): Hook {
  const { passwordFile, passwordVariable } = ipmi;
  if ((passwordFile === undefined) === (passwordVariable === undefined)) {
    throw new InputError(`IPMI for ${host} needs either a passwordFile or a passwordVariable.`);
  }
  const login = passwordFile === undefined ? ['-E'] : ['-f', passwordFile];
  const words = [
    '-I',
    ipmi.interface ?? 'lanplus',
    '-H',
    ipmi.address,
    '-p',
    String(ipmi.port ?? 623),
    '-U',
    ipmi.user,
    ...(ipmi.cipherSuite === undefined ? [] : ['-C', String(ipmi.cipherSuite)]),
    ...login,
  ];
  return async (signal) => {
    const password = passwordVariable === undefined ? '' : process.env[passwordVariable];
    if (password === undefined) return failure(`the IPMI password variable ${passwordVariable} is not set`);
    // The script reaches the shell through a pipe, so the password shows in no process list.
    return localShell(sh`IPMITOOL_PASSWORD=${password} ipmitool ${words} chassis power ${verb}`, { signal });
  };
}

export function wakeOnLanHook(host: string, { mac, broadcast = '255.255.255.255', port = 9 }: WakeOnLanSettings): Hook {
  const digits = mac.trim().replace(/[:.-]/g, '');
  if (!/^[\da-f]{12}$/i.test(digits)) throw new InputError(`Wake-on-LAN for ${host}: "${mac}" is not a MAC address.`);
  const packet = Buffer.from('ff'.repeat(6) + digits.repeat(16), 'hex');
  return async () => {
    const socket = createSocket(isIPv6(broadcast) ? 'udp6' : 'udp4');
    try {
      await once(socket.bind(), 'listening');
      socket.setBroadcast(true);
      await promisify<Buffer, number, string, number>(socket.send.bind(socket))(packet, port, broadcast);
      return { ok: true, stdout: '' };
    } catch (error) {
      return failure(rootMessage(error));
    } finally {
      socket.close();
    }
  };
}

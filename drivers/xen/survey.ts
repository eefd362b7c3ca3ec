/** Reads all that matters about one host, in one round trip and without changing anything. */
import { posix } from 'node:path';
import { z } from 'zod';
import { type Script, sh } from '../../src/plugin/backend/index.ts';
import { type Ending, endingsOf, LOG_LINES } from './endings.ts';
import { ASLEEP, type Layout, NOTE, RUN_DIRECTORY, vmOfFile } from './layout.ts';
import {
  type Domain,
  type DomainConfig,
  parseConfig,
  parseInfo,
  parseList,
  parseLongList,
  type XenInfo,
} from './xl-output.ts';

const Note = z.object({
  job: z.string().optional(),
  created: z.object({ id: z.string(), files: z.array(z.string()) }).optional(),
});

export type Note = z.infer<typeof Note>;

export interface Definition {
  readonly path: string;
  readonly text: string;
  /** The file's SHA-256. */
  readonly sum: string;
  readonly config: DomainConfig;
  readonly note: Note;
}

export interface Image {
  readonly config: DomainConfig;
  /** The host that the VM ran on. */
  readonly host: string;
  readonly stage: 'saving' | 'saved' | 'restoring';
  readonly directory: string;
  readonly store?: string;
}

const StaleFiles = z.array(z.object({ host: z.string(), path: z.string(), sum: z.string() }));

/** A configuration file on another host. */
export type StaleFile = z.infer<typeof StaleFiles>[number];

export interface Survey {
  readonly info: XenInfo;
  readonly uptimeSeconds: number;
  readonly nowSeconds: number;
  readonly domains: readonly (Domain & { readonly config?: DomainConfig })[];
  readonly definitions: readonly Definition[];
  /** The entries of the autostart directory. */
  readonly autostart: readonly Definition[];
  readonly unreadable: readonly string[];
  readonly images: readonly Image[];
  /** The paths of the images that xendomains saved at a shutdown. Each is named after its VM. */
  readonly foreignImages: readonly string[];
  /** VMs whose autostart flag is set aside, and VMs on which a command of ours is running. */
  readonly setAside: readonly string[];
  readonly busy: readonly string[];
  readonly endings: readonly Ending[];
  /** By VM: the files that it left behind when it came here from a dead host. */
  readonly stale: ReadonlyMap<string, readonly StaleFile[]>;
  readonly networks: readonly string[];
}

/** What configuration files mean, by their checksums, so that `xl` is asked only about new ones. */
export type KnownFiles = Map<string, Omit<Definition, 'path'> | undefined>;

/** The logs are read up to this long after the clock. */
const SURVEY_SECONDS = 120;
const MARK = '\n@@vmshift ';

/** `xl` reads the configuration files itself, so that they mean to us exactly what they mean to it. */
export function surveyScript({ configs, autostart, images, stores }: Layout, known: KnownFiles): Script {
  return sh`part() { printf '%s%s %s\n' ${MARK} "$1" "$2"; }
  part info; xl info || exit
  part list; xl list || exit
  part clock; read -r up _ </proc/uptime; echo "$up $(date +%s)"
  part long; xl list -l || exit
  set --
  for file in ${configs}/*.cfg ${configs}/*.cfg${ASLEEP} ${autostart}/*; do [ -f "$file" ] && set -- "$@" "$file"; done
  [ $# = 0 ] || sha256sum "$@" | while read -r sum file; do
    part file "$file"; printf %s "$sum"
    case ${[...known.keys()].join(' ')} in *"$sum"*) continue ;; esac
    part config "$sum"; xl create -n -q "$file" 2>/dev/null </dev/null || continue
    part text "$sum"; base64 <"$file"
  done
  for directory in ${[images, ...stores.values()]}; do
    for file in "$directory"/*.saving "$directory"/*.saved "$directory"/*.restoring; do
      [ -f "$file" ] && part image "$file" && cat "$file"
    done
  done
  for file in /var/lib/xen/save/*; do [ -f "$file" ] && part foreign "$file"; done
  for file in ${images}/*.autostart; do [ -f "$file" ] && part aside "$file"; done
  for file in ${images}/*.stale; do [ -f "$file" ] && part stale "$file" && cat "$file"; done
  for file in ${RUN_DIRECTORY}/*.pid; do
    [ -f "$file" ] && read -r pid <"$file" && kill -0 "$pid" 2>/dev/null && part busy "$file"
  done
  for file in /sys/class/net/*; do part network "$file"; done
  part times; stat -c '%Y %n' /var/log/xen/xl-*.log ${images}/*.stopped 2>/dev/null
  part endings; grep -HE ${LOG_LINES} /var/log/xen/xl-*.log 2>/dev/null
  part system; { systemctl is-system-running; runlevel; } 2>/dev/null
  part end`;
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function noteIn(text: string): Note {
  const line = text.split('\n').find((each) => each.startsWith(NOTE)) ?? '';
  return attempt(() => Note.parse(JSON.parse(line.slice(NOTE.length)))) ?? {};
}

/** Brings `known` up to date. */
export function parseSurvey(output: string, layout: Layout, known: KnownFiles): Survey {
  const parts = output
    .split(MARK)
    .slice(1)
    .map((part) => {
      const [, kind, path, text] = /^(\w+) (.*)\n([^]*)$/.exec(part) ?? [];
      return { kind, path, text };
    });
  const all = (kind: string): typeof parts => parts.filter((part) => part.kind === kind);
  const one = (kind: string): string => all(kind)[0]?.text ?? '';
  const vmsIn = (kind: string): string[] => all(kind).flatMap(({ path }) => vmOfFile(path) ?? []);
  if (all('end').length === 0) throw new Error('its answer was cut short');

  const texts = new Map(all('text').map(({ path, text }) => [path, Buffer.from(text, 'base64').toString()]));
  for (const { path: sum, text: json } of all('config')) {
    const [config, text] = [attempt(() => parseConfig(json)), texts.get(sum)];
    known.set(sum, config && text !== undefined ? { config, text, sum, note: noteIn(text) } : undefined);
  }
  const present = new Set(all('file').map(({ text }) => text));
  for (const sum of known.keys()) if (!present.has(sum)) known.delete(sum);
  const unreadable = all('file')
    .filter(({ text }) => !known.get(text))
    .map(({ path }) => path);
  const files = all('file').flatMap(({ path, text }) => (known.get(text) ? { path, ...known.get(text)! } : []));
  const images = all('image').flatMap(({ path, text }): Image[] => {
    const record = attempt(() => JSON.parse(text) as Partial<Image> | null);
    if (!record?.config || !record.host) return (unreadable.push(path), []);
    const directory = posix.dirname(path);
    const store = [...layout.stores].find(([, at]) => at === directory)?.[0];
    return [
      {
        config: record.config,
        host: record.host,
        stage: posix.extname(path).slice(1) as Image['stage'],
        directory,
        store,
      },
    ];
  });
  const configs = parseLongList(one('long'));
  const [uptimeSeconds, nowSeconds] = one('clock').split(' ').map(Number);
  const isShuttingDown = /^stopping$| [06]$/m.test(one('system'));
  const isOfThisBoot = (atSeconds: number): boolean =>
    atSeconds >= nowSeconds - uptimeSeconds && atSeconds <= nowSeconds + SURVEY_SECONDS;
  const isAutostart = ({ path }: Definition): boolean => posix.dirname(path) === layout.autostart;
  return {
    info: parseInfo(one('info')),
    uptimeSeconds,
    nowSeconds,
    domains: parseList(one('list')).map((domain) => ({ ...domain, config: configs.get(domain.id) })),
    definitions: files.filter((file) => !isAutostart(file)),
    autostart: files.filter(isAutostart),
    unreadable,
    images,
    foreignImages: all('foreign').map(({ path }) => path),
    setAside: vmsIn('aside'),
    busy: vmsIn('busy'),
    endings: endingsOf(one('times'), one('endings'), (atSeconds) => !isShuttingDown && isOfThisBoot(atSeconds)),
    stale: new Map(
      all('stale').map(({ path, text }) => [
        vmOfFile(path) ?? '',
        attempt(() => StaleFiles.parse(JSON.parse(text))) ?? [],
      ]),
    ),
    networks: all('network')
      .map(({ path }) => posix.basename(path))
      .filter((name) => !/^(lo$|vif\d|tap\d)/.test(name)),
  };
}

export const isAsleep = ({ path }: Definition): boolean => path.endsWith(ASLEEP);

/** A file that stands in the autostart directory itself counts too. */
export function definitionOf(survey: Survey, vm: string): Definition | undefined {
  return [...survey.definitions, ...survey.autostart].find(({ config }) => config.name === vm);
}

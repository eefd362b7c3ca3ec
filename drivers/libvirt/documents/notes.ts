// What vmshift knows about a VM is kept in the VM's own definition, and written before the step that it describes.
// So it survives the controller, moves with the VM, and any later controller can finish or undo the step.
import { z } from 'zod';
import { childrenOf, element, ensure, formatXml, one, parseXml, remove, replace, textOf, type Element } from './xml.ts';

const NOTES_NAMESPACE = 'urn:vmshift:notes';
const PAUSE_NAMESPACE = 'urn:vmshift:pause';
/** A sleeping VM's definition names this as its kernel, so that booting it fails and says why. */
const GUARD = '/vmshift/this-VM-is-suspended-and-only-vmshift-can-resume-it';

export const STOPPED = -1;

const hostFile = z.object({ host: z.string(), path: z.string() });

const notesSchema = z
  .object({
    job: z.string(),
    /** What the provisioner made. `ready` is false until all of it exists. */
    created: z.object({ job: z.string().optional(), files: z.array(z.string()), ready: z.boolean() }),
    /** It was created and has yet to boot, so no host has its TPM's state or its firmware's variables. */
    unbooted: z.boolean(),
    sleep: z.object({
      /** `discarded`: the image is gone, and the definition is yet to return to its `home`. */
      phase: z.enum(['saving', 'saved', 'restoring', 'discarded']),
      image: z.string(),
      /** The host that has the VM's local disks, NVRAM and TPM state, when another holds the image. */
      home: z.string().optional(),
      /** The stamp of each writable disk file once the memory was saved. */
      disks: z.record(z.string(), z.string()),
      cpuFeatures: z.array(z.string()),
      /** The kernel that the guard stands in for. */
      kernel: z.string().optional(),
    }),
    /** A move that has begun. `files` are being made on the destination. */
    move: z.object({
      from: z.string(),
      to: z.string(),
      live: z.boolean(),
      paused: z.boolean(),
      files: z.array(z.string()),
    }),
    /** Definitions of a lower rank on these hosts are obsolete, and are removed once the hosts answer. */
    supersedes: z.object({ rank: z.number(), hosts: z.array(z.string()) }),
    /** Files of vmshift's own that are yet to be deleted. */
    litter: z.array(hostFile),
    /** The VM's former disks, which a storage copy left where they were. */
    leftBehind: z.array(hostFile.extend({ stamp: z.string().optional() })),
    /** libvirt's records of the VM's snapshots, packed, while it migrates. */
    snapshots: z.string(),
    /** The autostart flag is off only until the VM is awake and has stopped moving. */
    autostart: z.boolean(),
    /** The autostart flag is off until it is handed back, because vmshift starts the VM. */
    takenOver: z.boolean(),
    /** The VM was transient, and is defined only to hold these notes. */
    transient: z.boolean(),
    /** The domain id of the run that vmshift asked to shut down, or `STOPPED` once vmshift has seen it end. */
    stopped: z.number(),
    /** The definition was made from a host's record, and its consoles have passwords that nobody knows. */
    passwordsLost: z.boolean(),
  })
  .partial();

export type Notes = Readonly<z.output<typeof notesSchema>>;
export type Sleep = NonNullable<Notes['sleep']>;
export type Move = NonNullable<Notes['move']>;

const inNamespace = (namespace: string) => (node: Element) => Object.values(node.attributes).includes(namespace);

export function notesOf(domain: Element): Notes {
  const holder = childrenOf(one(domain, 'metadata')).find(inNamespace(NOTES_NAMESPACE));
  // A clone inherits the metadata of its original, but owns none of its files.
  if (!holder || holder.attributes.uuid !== textOf(one(domain, 'uuid'))) return {};
  try {
    return notesSchema.parse(JSON.parse(textOf(holder) ?? ''));
  } catch {
    return {};
  }
}

export function isGuarded(domain: Element): boolean {
  return textOf(one(domain, 'os/kernel')) === GUARD;
}

/** The definition with these notes in it. It is guarded against booting exactly while they say that the VM sleeps. */
export function withNotes(xml: string, notes: Notes): string {
  const domain = parseXml(xml);
  const os = ensure(domain, 'os');
  const kernel = isGuarded(domain) ? notesOf(domain).sleep?.kernel : textOf(one(os, 'kernel'));
  const wanted = notes.sleep ? GUARD : kernel;
  if (wanted === undefined) remove(os, ({ name }) => name === 'kernel');
  else replace(os, element('kernel', {}, wanted));

  const metadata = ensure(domain, 'metadata');
  remove(metadata, (node) => inNamespace(NOTES_NAMESPACE)(node) || inNamespace(PAUSE_NAMESPACE)(node));
  const kept = Object.entries({ ...notes, sleep: notes.sleep && { ...notes.sleep, kernel } }).filter(
    ([, value]) => value !== undefined && value !== false && !(Array.isArray(value) && value.length === 0),
  );
  const attributes = { 'xmlns:vmshift': NOTES_NAMESPACE, uuid: textOf(one(domain, 'uuid'))! };
  if (kept.length > 0)
    metadata.children.push(element('vmshift:notes', attributes, JSON.stringify(Object.fromEntries(kept))));
  remove(domain, (node) => node === metadata && childrenOf(node).length === 0);
  return formatXml(domain);
}

/**
 * Tells a pause of vmshift's, which must end, from one by hand, which is respected. `run` names the process that was
 * paused, since the mark travels on with the VM's memory. Without one, the mark is removed.
 */
export function pauseMark(run?: string): { prefix: string; namespace: string; xml: string | null } {
  const xml = run === undefined ? null : formatXml(element('paused', { run }));
  return { prefix: 'vmshiftpause', namespace: PAUSE_NAMESPACE, xml };
}

export function pauseMarkOf(liveDomain: Element): { readonly run?: string } | undefined {
  return childrenOf(one(liveDomain, 'metadata')).find(inNamespace(PAUSE_NAMESPACE))?.attributes;
}

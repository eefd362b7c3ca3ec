// Makes one VM's definition and cloud-init data out of an operator's template.
import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { CreateRequest } from '../../../src/plugin/backend/index.ts';
import { Refusal } from '../errors.ts';
import { all, element, ensure, formatXml, one, parseXml, remove, replace, type Element } from './xml.ts';

export interface Parts {
  readonly uuid: string;
  readonly overlay?: string;
  readonly seed?: string;
}

const refuse = (why: string): Refusal => new Refusal(why, { permanent: true });

function parseTemplate({ template }: CreateRequest, uuid: string): Element {
  let domain: Element;
  try {
    domain = parseXml(template.definition.replaceAll('{uuid}', uuid));
  } catch (error) {
    throw refuse(`the template is not XML: ${(error as Error).message.split('\n')[0]}`);
  }
  if (domain.name !== 'domain') throw refuse(`the template is a <${domain.name}>, not a <domain>`);
  return domain;
}

function freeTarget(devices: Element): string {
  const taken = all(devices, 'disk/target').map(({ attributes }) => attributes.dev);
  return (
    'abcdefghijklmnopqrstuvwxyz'
      .split('')
      .map((letter) => `vd${letter}`)
      .find((name) => !taken.includes(name)) ?? 'vdaa'
  );
}

function addDisk(devices: Element): Element {
  const disk = element('disk', { device: 'disk' }, element('target', { dev: freeTarget(devices), bus: 'virtio' }));
  devices.children.push(disk);
  return disk;
}

function setSource(disk: Element, file: string, format: string): void {
  disk.attributes.type = 'file';
  ensure(disk, 'driver').attributes.type = format;
  remove(disk, ({ name }) => name === 'backingStore');
  replace(disk, element('source', { file }));
}

/** Whatever must differ between two VMs is dropped, so that a dump of an existing domain serves as a template. */
export function instantiate(request: CreateRequest, { uuid, overlay, seed }: Parts): string {
  const { vm, vcpus, memoryMiB } = request;
  const domain = parseTemplate(request, uuid);
  const devices = ensure(domain, 'devices');
  delete domain.attributes.id;
  replace(domain, element('name', {}, vm));
  replace(domain, element('uuid', {}, uuid));
  for (const each of all(devices, 'interface')) remove(each, ({ name }) => name === 'mac' || name === 'target');
  // Without a path, libvirt gives each VM its own copy of the firmware's variables.
  for (const nvram of all(domain, 'os/nvram')) nvram.children = [];
  if (memoryMiB !== undefined) {
    replace(domain, element('memory', { unit: 'MiB' }, String(memoryMiB)));
    remove(domain, ({ name }) => name === 'currentMemory');
  }
  if (vcpus !== undefined) {
    replace(domain, element('vcpu', {}, String(vcpus)));
    remove(one(domain, 'cpu'), ({ name }) => name === 'topology');
  }

  const writable = all(devices, 'disk').filter(
    (disk) => (disk.attributes.device ?? 'disk') === 'disk' && !one(disk, 'readonly') && !one(disk, 'shareable'),
  );
  if (overlay !== undefined) setSource(writable.shift() ?? addDisk(devices), overlay, 'qcow2');
  if (writable.length > 0) {
    throw refuse(
      'the template has a writable disk that all its VMs would use; make it the baseDisk, <readonly/> or <shareable/>',
    );
  }
  if (seed !== undefined) {
    const disk = addDisk(devices);
    setSource(disk, seed, 'raw');
    disk.children.push(element('readonly'));
  }
  return formatXml(domain);
}

/** A NoCloud data source: an ISO 9660 image labelled `cidata`. */
export async function seedImage(
  vm: string,
  uuid: string,
  data: NonNullable<CreateRequest['cloudInit']>,
): Promise<Buffer> {
  const directory = await mkdtemp(join(tmpdir(), 'vmshift-seed-'));
  try {
    await writeFile(
      join(directory, 'meta-data'),
      JSON.stringify({ ...data.metaData, 'instance-id': uuid, 'local-hostname': vm }),
    );
    await writeFile(join(directory, 'user-data'), data.userData);
    if (data.networkConfig !== undefined) await writeFile(join(directory, 'network-config'), data.networkConfig);
    const words = ['-quiet', '-volid', 'cidata', '-joliet', '-rock', directory];
    return (await promisify(execFile)('genisoimage', words, { encoding: 'buffer', maxBuffer: 64 * 2 ** 20 })).stdout;
  } catch (error) {
    throw new Refusal(`its cloud-init data could not be made with genisoimage: ${(error as Error).message}`);
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

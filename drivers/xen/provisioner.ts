import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import {
  all,
  type CreateOutcome,
  type CreateRequest,
  DONE,
  failure,
  type Failure,
  type Outcome,
  type Provisioner,
  type Script,
  sh,
  type VmLocks,
} from '../../src/plugin/backend/index.ts';
import type { Dom0, Pool, Sighting } from './hosts.ts';
import { fileOf, NOTE } from './layout.ts';
import { onEachHost, writeNew } from './records.ts';
import { definitionOf, type Note } from './survey.ts';
import { type DomainConfig, parseConfig } from './xl-output.ts';

/** `xl` takes a number for a domain's id, and gives `--` and `-dm` endings meanings of its own. */
const NAME = /^(?!\d+$|Domain-0$|.*--|.*-dm$)\w[\w.-]{0,62}$/;

const noteLine = (note: Note): string => NOTE + JSON.stringify(note);

export function xenProvisioner(pool: Pool, locks: VmLocks): Provisioner {
  return {
    create: (request, signal) =>
      locks.holding(request.vm, async () => create(pool, await pool.look(signal), request, signal)),
    delete: (vm, signal) => locks.holding(vm, async () => remove(pool, await pool.look(signal), vm)),
    assignJob: (vm, job, signal) => locks.holding(vm, async () => assignJob(pool, await pool.look(signal), vm, job)),
  };
}

function definitionsOf({ surveys }: Sighting, vm: string): { host: string; note: Note }[] {
  return [...surveys].flatMap(([host, survey]) => {
    const note = definitionOf(survey, vm)?.note;
    return note ? [{ host, note }] : [];
  });
}

async function create(
  pool: Pool,
  seen: Sighting,
  request: CreateRequest,
  signal?: AbortSignal,
): Promise<CreateOutcome> {
  const { vm, job, template, cloudInit } = request;
  if (!NAME.test(vm))
    return failure(
      `${JSON.stringify(vm)} is no name for a Xen guest: use letters, digits, "_", "." and single "-"`,
      true,
    );
  const [earlier] = definitionsOf(seen, vm);
  if (earlier?.note.created && earlier.note.job === job)
    return { ok: true, created: { vm, host: earlier.host, ...earlier.note.created } };
  if (seen.cluster.vms.some(({ name }) => name === vm)) return failure(`the name ${vm} is taken`, true);
  const directory = template.directory ?? (template.baseDisk && posix.dirname(template.baseDisk));
  if (cloudInit && !directory) return failure('the template has no directory for cloud-init data', true);

  const chosen = await chooseHost(pool, seen, request, signal);
  if (!chosen.ok) return chosen;
  const { host, config } = chosen;
  if (config.disks.some(({ writable }) => writable))
    return failure('the template has a writable disk, which its VMs would share. Make it the base disk.', true);
  if (config.hasFixedMac) return failure('the template has a fixed MAC address, which its VMs would share', true);

  // The id is in the files' names, so no file of anyone else's can be in their way, or be deleted as ours.
  const id = randomUUID();
  const [overlay, seed] = ['qcow2', 'iso'].map((ending) => `${directory}/${vm}-${id.slice(0, 8)}.${ending}`);
  const files = [...(template.baseDisk ? [overlay] : []), ...(cloudInit ? [seed] : [])];
  const disks = files.map((file) =>
    file === overlay
      ? `format=qcow2,vdev=xvda,access=rw,target=${file}`
      : `format=raw,vdev=xvdd,access=ro,target=${file}`,
  );
  const settings = {
    name: vm,
    uuid: id,
    vcpus: request.vcpus,
    maxvcpus: request.vcpus,
    memory: request.memoryMiB,
    maxmem: request.memoryMiB,
    [config.disks.length > 0 ? 'disk +' : 'disk ']: disks.length > 0 ? disks : undefined,
  };
  const lines = Object.entries(settings).flatMap(([key, value]) =>
    value === undefined ? [] : `${key.includes(' ') ? key : `${key} `}= ${JSON.stringify(value)}`,
  );
  const text = [noteLine({ job, created: { id, files } }), template.definition.trimEnd(), ...lines, ''].join('\n');
  const steps = all([
    ...(template.baseDisk ? [overlayScript(template.baseDisk, overlay, template.diskMiB)] : []),
    ...(cloudInit
      ? [
          seedScript(seed, {
            'meta-data': JSON.stringify({ ...cloudInit.metaData, 'instance-id': id, 'local-hostname': vm }),
            'user-data': cloudInit.userData,
            'network-config': cloudInit.networkConfig,
          }),
        ]
      : []),
    writeNew(fileOf(host.layout.configs, vm, 'cfg'), text),
  ]);
  const made = await host.runToEnd(
    'creating it',
    vm,
    sh`umask 077; { ${steps}; } || { rm -f -- ${files}; exit 1; }`,
    signal ?? new AbortController().signal,
  );
  return made.ok ? { ok: true, created: { vm, id, host: host.name, files } } : made;
}

/** The first host that has the base disk, and the template as its `xl` reads it. */
async function chooseHost(
  pool: Pool,
  { surveys }: Sighting,
  { host: wanted, template }: CreateRequest,
  signal?: AbortSignal,
): Promise<{ ok: true; host: Dom0; config: DomainConfig } | Failure> {
  let problem = `${wanted ?? 'no host'} ${wanted ? 'does not answer' : 'answers'}`;
  for (const name of [...surveys.keys()].filter((each) => each === (wanted ?? each))) {
    const host = pool.hosts.get(name)!;
    const result = await host.shell(
      sh`${template.baseDisk ? sh`ls -d -- ${template.baseDisk} >/dev/null || exit` : sh`true`}
      file=$(mktemp) && printf '%s\nname = "template"\n' ${template.definition} >"$file" && xl create -n -q "$file"
      status=$?; rm -f "$file"; exit $status`,
      { signal },
    );
    if (result.ok) return { ok: true, host, config: parseConfig(result.stdout) };
    problem = `the template does not work on ${name}: ${result.message}`;
  }
  return failure(problem);
}

function overlayScript(base: string, overlay: string, sizeMiB?: number): Script {
  return sh`format=$(qemu-img info -U -- ${base} | sed -n 's/^file format: //p') &&
  qemu-img create -q -f qcow2 -F "$format" -b ${base} -- ${overlay} ${sizeMiB ? [`${sizeMiB}M`] : []}`;
}

function seedScript(seed: string, contents: Readonly<Record<string, string | undefined>>): Script {
  const writes = Object.entries(contents).flatMap(([name, text]) =>
    text === undefined ? [] : sh`printf %s ${text} >"$data"/${name}`,
  );
  return sh`data=$(mktemp -d) && ${all(writes)} && genisoimage -quiet -output ${seed} -volid cidata -joliet -rock "$data"
  status=$?; rm -rf "$data"; [ $status = 0 ]`;
}

async function remove(pool: Pool, seen: Sighting, vm: string): Promise<Outcome> {
  const found = seen.cluster.vms.find(({ name }) => name === vm);
  if (!found)
    return seen.cluster.hosts.some(({ state }) => state === 'unreachable')
      ? failure(`${vm} may be on a host that is unreachable`)
      : DONE;
  if (found.frozen !== undefined) return failure(`${vm} is left alone: ${found.frozen}`);
  if (found.state !== 'waiting') return failure(`${vm} is ${found.state}`);
  const definitions = definitionsOf(seen, vm);
  if (definitions.length === 0) return failure(`no host that answers has a configuration file of ${vm}`);
  if (definitions.some(({ note }) => !note.created))
    return failure(`vmshift did not create ${vm}, so it is kept`, true);
  return onEachHost(pool, seen, `delete ${vm}`, ({ layout }, survey) => {
    const own = [...survey.autostart, ...survey.definitions].filter(({ config }) => config.name === vm);
    const marks = [fileOf(layout.images, vm, 'stopped'), fileOf(layout.images, vm, 'autostart')];
    // The configuration goes last: it is the record of what to delete.
    return [
      sh`rm -f -- ${[...own.flatMap(({ note }) => note.created?.files ?? []), ...marks, ...own.map(({ path }) => path)]}`,
    ];
  });
}

async function assignJob(pool: Pool, seen: Sighting, vm: string, job: string | undefined): Promise<Outcome> {
  if (definitionsOf(seen, vm).length === 0)
    return failure(`${vm} has no configuration file to record its job in`, true);
  return onEachHost(pool, seen, `record the job of ${vm}`, (_, survey) => {
    const { path, note } = definitionOf(survey, vm) ?? {};
    if (path === undefined || !note || note.job === job) return [];
    const line = job === undefined && !note.created ? '' : `${noteLine({ ...note, job })}\n`;
    return [
      sh`file=$(readlink -f ${path}) && draft=$(mktemp "$file.XXXXXX") && cp -p "$file" "$draft" &&
      { printf %s ${line} && grep -v ^${NOTE} "$file"; } >"$draft" && mv "$draft" "$file"`,
    ];
  });
}

import { describe, expect, it } from 'vitest';
import { Census } from '../../src/plugin/backend/census.ts';
import { layoutOf } from '../../drivers/xen/layout.ts';
import { hypervisorMiB } from '../../drivers/xen/memory.ts';
import type { XenOptions } from '../../drivers/xen/options.ts';
import { parseSurvey } from '../../drivers/xen/survey.ts';
import { contentsOf, View } from '../../drivers/xen/view.ts';
import { parseList } from '../../drivers/xen/xl-output.ts';

const config = (name: string, more = {}) => ({
  c_info: { name },
  b_info: { max_vcpus: 2, max_memkb: 1024 * 1024 },
  ...more,
});
const disk = (path: string) => ({ disks: [{ pdev_path: path, readwrite: 1 }] });

/** What the survey script prints. A row is a name, a state, and what its configuration has beyond the usual. */
function answer({ rows = [] as [string, string?, object?][], files = [] as string[], features = 'ff:0f', more = {} }) {
  const parts = {
    'info ': `nr_cpus  : 8\ntotal_memory  : 16384\nfree_memory  : 9000\nhw_caps  : ${features}\n`,
    'list ': [
      'Name  ID   Mem VCPUs\tState\tTime(s)',
      'Domain-0  0  2048  2  r-----  9.0',
      ...rows.map(([name, state = '-b----'], at) => `${name}  ${at + 1}  512  1  ${state}  1.5`),
    ].join('\n'),
    'clock ': '100.5 2000\n',
    'long ': JSON.stringify(rows.map(([name, , rest], at) => ({ domid: at + 1, config: config(name, rest) }))),
    ...Object.fromEntries(
      files.flatMap((vm) => [
        [`file /etc/xen/${vm}.cfg`, vm],
        [`config ${vm}`, JSON.stringify(config(vm))],
        [`text ${vm}`, btoa(`name = "${vm}"`)],
      ]),
    ),
    ...more,
    'end ': '',
  };
  const output = Object.entries(parts).map(([title, text]) => `\n@@vmshift ${title}\n${text}`);
  return parseSurvey(output.join(''), layoutOf({ name: '' }, { hosts: [] }), new Map());
}

function see(surveys: Record<string, ReturnType<typeof answer>>, more: Partial<XenOptions> = {}, ranOn?: string) {
  const hosts = Object.keys(surveys).map((name) => ({ name }));
  const view = new View(new Map(Object.entries(surveys)), { hosts, ...more }, () => ranOn);
  return new Census().take(hosts.map((host) => view.report(host, new Map(), 0)));
}

describe('what Xen hosts show', () => {
  it('counts the most memory that a guest may take, and the memory of what is no guest', () => {
    const survey = answer({ rows: [['my web'], ['my web-dm'], ['(null)', '--psc-'], ['dying', '--psc-']] });
    const { hosts, vms } = see({ a: survey }, { reserve: { memoryMiB: 0 } });
    expect(hosts[0].memoryMiB).toBe(16_384 - 2048 - 2 * 512);
    expect(vms).toMatchObject([
      { name: 'my web', memoryMiB: 1024 + 2 + 8 + 2, currentMemoryMiB: 512 + 2 + 8 + 2, vcpus: 2 },
      { name: 'dying', frozen: expect.stringContaining('halted') },
    ]);
    expect(contentsOf(survey).running).toEqual(['my web', 'dying']);
  });

  it.each(['web', 'web--migratedaway'])(
    "holds both hosts for someone else's migration, while the source lists %s",
    (name) => {
      const { vms } = see({
        a: answer({ rows: [[name]] }),
        b: answer({ rows: [['web--incoming', '--p---']], files: ['web'] }),
      });
      expect(vms).toMatchObject([{ name: 'web', host: 'a', migratingTo: 'b', frozen: expect.any(String) }]);
    },
  );

  it('takes a disk for local unless it is under a shared path, and pins a passthrough device', () => {
    const rows: [string, string?, object?][] = [
      ['in', undefined, disk('/srv/vms/a')],
      ['beside', undefined, disk('/srv/vms2/a')],
      ['out', undefined, disk('/srv/vms/../a')],
      ['gpu', undefined, { pcidevs: [{}] }],
    ];
    const { vms } = see({ a: answer({ rows }) }, { sharedStorage: [{ path: '/srv/vms' }] });
    expect(vms.map((vm) => vm.pinnedBy ?? vm.storage![0])).toEqual([
      '/srv/vms',
      'disks of a',
      'disks of a',
      'a passthrough device',
    ]);
  });

  it('lets a guest go only to a processor with all the features of its own', () => {
    const { hosts, vms } = see({ old: answer({ rows: [['x']], features: 'ff:03' }), new: answer({ rows: [['y']] }) });
    expect(
      vms.map((vm) => hosts.filter((host) => host.cpuFeatures!.includes(vm.cpuFeatures![0])).map(({ name }) => name)),
    ).toEqual([['old', 'new'], ['new']]);
  });

  it('tells a guest that powered off from one that crashed, was stopped or is rebooting', () => {
    const log = (vm: string) => `/var/log/xen/xl-${vm}.log`;
    const codes = { done: 0, panic: 3, asked: 0, again: 1 };
    const files = [...Object.keys(codes), 'lost'];
    const more = {
      'times ': [...files.map((vm) => `1990 ${log(vm)}`), '1990 /var/lib/vmshift/images/asked.stopped'].join('\n'),
      'endings ': Object.entries(codes)
        .map(([vm, code]) => `${log(vm)}:Domain 4 has shut down, reason code ${code} 0x${code}`)
        .join('\n'),
    };
    const { vms } = see({ a: answer({ files, more }) });
    expect(vms.map((vm) => vm.frozen ?? vm.stoppedBy)).toEqual([
      'guest',
      'crash',
      'operator',
      'it is rebooting',
      'crash',
    ]);
  });

  describe('why a guest stopped', () => {
    const OFF = 'Domain 4 has shut down, reason code 0 0x0';
    const GONE = 'Domain 4 has been destroyed.';
    const BOOTED = 'Waiting for domain web (domid 5) to die [pid 9]';
    /** The host booted at 1900, and it is 2000. */
    const logged = (atSeconds: number, lines: string[], more = {}) =>
      answer({
        files: ['web'],
        more: {
          'times ': `${atSeconds} /var/log/xen/xl-web.log`,
          'endings ': [BOOTED, ...lines].map((line) => `/var/log/xen/xl-web.log:${line}`).join('\n'),
          ...more,
        },
      });

    it.each([
      ['it was destroyed by hand', 'operator', { a: logged(1990, [GONE]) }],
      ['it powered off before its host booted', undefined, { a: logged(1890, [OFF]) }],
      ['systemd is shutting its host down', undefined, { a: logged(1990, [OFF], { 'system ': 'stopping\nN 3\n' }) }],
      ['init is rebooting its host', undefined, { a: logged(1990, [OFF], { 'system ': '3 6\n' }) }],
      ['it was booted again after it powered off', 'crash', { a: logged(1990, [OFF, BOOTED]) }],
      ['it was saved', undefined, { a: logged(1990, ['Domain 4 has shut down, reason code 2 0x2', GONE]) }],
      ['it migrated to a host that then crashed', 'crash', { a: logged(1950, [GONE]), b: logged(1945, []) }],
      ['it migrated to a host that then shut down', undefined, { a: logged(1901, [GONE]), b: logged(1899, [OFF]) }],
      ['it migrated, and powered off there', 'guest', { a: logged(1950, [GONE]), b: logged(1955, [OFF]) }],
    ])('when %s, is %s', (_, stoppedBy, surveys) => {
      expect(see(surveys).vms[0].stoppedBy).toBe(stoppedBy);
    });

    it('is never taken from a host where it ran earlier', () => {
      expect(see({ a: logged(1990, [OFF]), b: answer({}) }, {}, 'b').vms[0].stoppedBy).toBeUndefined();
    });
  });

  it("measures Xen's own memory as what nothing else accounts for", () => {
    // The guest has 512 of its 1024 MiB, and 12 MiB of overhead.
    expect(hypervisorMiB(answer({ rows: [['web']] }))).toBe(16_384 - 9000 - 2048 - 512 - 12 + 4);
  });

  it('reads a host while a guest is in a soft reset, and gives a paused guest no demand', () => {
    const { vms } = see({
      a: answer({
        rows: [
          ['kexec', '---sS-'],
          ['still', '--p---'],
        ],
      }),
    });
    expect(vms).toMatchObject([{ frozen: expect.stringContaining('halted') }, { paused: true, cpu: 0 }]);
  });

  it('leaves alone a guest that xendomains saved', () => {
    const survey = answer({ files: ['web'], more: { 'foreign /var/lib/xen/save/web': '' } });
    expect(see({ a: survey }).vms[0].frozen).toContain('xendomains');
    expect(contentsOf(survey).savedImages).toEqual([{ vm: 'web', path: '/var/lib/xen/save/web' }]);
  });

  it.each(['', 'Name  ID  Mem\n', 'Name  ID  Mem\nDomain-0  0  9  1  r-----  1.0\nlibxl: error'])(
    'never takes %j for an empty host',
    (text) => {
      expect(() => parseList(text)).toThrow('xl list');
    },
  );
});

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { etcdStore } from '../../src/service/store/etcd.ts';
import { runCli } from '../support/cli.ts';
import { startEtcd } from '../support/etcd.ts';
import { describeWith } from '../support/requires.ts';
import { scratch, serve, type Served, TOKEN, until, writeConfig } from './serve.ts';

/** Long enough for a starved test machine to renew. A handover takes this, and up to a second more. */
const LEASE_SECONDS = 5;

/**
 * A hypervisor made of files, for the ssh driver. It logs each start as it is asked for, and finishes it only once
 * the test opens the VM's gate, whether or not the controller that asked is still alive.
 */
function fileCluster(directory: string, vms: string[]) {
  for (const part of ['vms', 'gates']) mkdirSync(join(directory, part));
  for (const vm of vms) writeFileSync(join(directory, 'vms', vm), 'waiting');
  writeFileSync(join(directory, 'starts'), '');
  writeFileSync(
    join(directory, 'hypervisor.sh'),
    `cd "$(dirname "$0")"
    case $1 in
      observe)
        printf '{"cores":16,"memoryMiB":16384,"vms":['
        for vm in $(ls vms); do printf '%s{"name":"%s","state":"%s","vcpus":1,"memoryMiB":64}' "$comma" $vm $(cat vms/$vm); comma=,; done
        echo ']}' ;;
      start)
        echo $2 >>starts
        setsid -w sh -c 'until [ -e gates/$0 ]; do [ -d vms ] || exit; sleep 0.1; done; echo running >$0.new; mv $0.new vms/$0' $2 >/dev/null 2>&1 ;;
    esac`,
  );
  const script = ['sh', join(directory, 'hypervisor.sh')];
  return {
    config: {
      hosts: [{ name: 'h', local: true }],
      ssh: { lockDirectory: join(directory, 'lock') },
      commands: { observe: [...script, 'observe'], start: [...script, 'start', '{vm}'] },
      durations: { start: '2m' },
    },
    starts: () => readFileSync(join(directory, 'starts'), 'utf8').split('\n').filter(Boolean),
    open: (vm: string) => writeFileSync(join(directory, 'gates', vm), ''),
  };
}

describeWith({ programs: ['etcd', 'flock', 'setsid'], install: 'apt install etcd-server' }, 'on etcd', () => {
  it('two controllers hand over when the leader is frozen or killed, repeat no action, and outlive a member', async ({
    annotate,
  }) => {
    const directory = scratch();
    const etcd = await startEtcd(directory, 3);
    const cluster = fileCluster(directory, ['a1', 'a2', 'b1', 'b2', 'c1']);
    const service = { mode: 'auto', timeLimit: '2s', etcd: { endpoints: etcd.endpoints, lease: `${LEASE_SECONDS}s` } };
    const config = writeConfig(directory, { ...cluster.config, service, loop: { interval: '1s' } });
    const start = (name: string) => serve(['--config', config, '--state', join(directory, name)]);
    const leads = (controller: Served) =>
      until('it leads', async () => (await controller.get('/status')).role === 'leader');
    const one = await start('one');
    await leads(one);
    const two = await start('two');
    await until('the standby knows the leader', async () => (await two.get('/status')).leader === one.url);
    expect(await two.call('GET', '/jobs')).toMatchObject({ status: 503, body: { leader: one.url } });

    /** The second job's start waits for the first's, so the leader falls with one action sent and one to send. */
    async function fell(leader: Served, standby: Served, signal: 'SIGSTOP' | 'SIGKILL', [first, second]: string[]) {
      await leader.call('POST', '/jobs', { name: first, vms: [first], held: true });
      await leader.call('POST', '/jobs', { name: second, vms: [second], after: [first] });
      await leader.call('POST', `/jobs/${first}/release`);
      await until('the first start is sent', () => cluster.starts().includes(first));
      leader.child.kill(signal);
      const fellAtMs = Date.now();
      await leads(standby);
      await annotate(`handover after ${signal}: ${Date.now() - fellAtMs} ms`);
      expect(await standby.get('/status')).toMatchObject({ activity: 'recovering' });
      cluster.open(first);
      await until('the second start is sent', () => cluster.starts().includes(second));
      // The old leader wakes to find its first action done, and the VM of its second still waiting.
      leader.child.kill('SIGCONT');
      if (signal === 'SIGSTOP') await until('it steps down', () => leader.log().includes('no longer leading'));
      cluster.open(second);
      await standby.untilJob(second, 'running');
    }
    await fell(one, two, 'SIGSTOP', ['a1', 'a2']);
    await fell(two, one, 'SIGKILL', ['b1', 'b2']);

    await etcd.members[await etcd.leaderIndex()].stop();
    const env = { VMSHIFT_URL: `${two.url},${one.url}`, VMSHIFT_TOKEN: TOKEN };
    expect(await runCli(['submit', '-'], { env, input: '{ name: c1, vms: [c1] }' })).toMatchObject({ status: 0 });
    cluster.open('c1');
    await one.untilJob('c1', 'running');
    expect((await one.get('/jobs?state=running')).total).toBe(5);
    expect(cluster.starts()).toEqual(readdirSync(join(directory, 'vms')));
  });

  it('refuses the write of a leader that has been deposed and does not know it', async () => {
    const { endpoints } = await startEtcd(scratch(), 1);
    const [old, successor] = [0, 1].map(() => etcdStore({ endpoints, prefix: '/test', leaseSeconds: 3600 }));
    const term = (await old.lead('old', new AbortController().signal))!;
    const large = JSON.stringify('x'.repeat(3_000_000));
    await term.write([
      ['large', large],
      ['gone', '1'],
    ]);
    await fetch(`${endpoints[0]}/v3/kv/deleterange`, {
      method: 'POST',
      body: JSON.stringify({ key: btoa('/test/leader') }),
    });
    const next = (await successor.lead('new', new AbortController().signal))!;
    await expect(term.write([['late', '1']])).rejects.toThrow('another controller has taken over');
    await next.write([['gone', undefined]]);
    expect([...(await next.read())].map(([key, text]) => [key, text.length])).toEqual([['large', large.length]]);
    await next.resign();
    await Promise.all([old.close(), successor.close()]);
  });
});

import { describe, expect, it, onTestFinished } from 'vitest';
import { compileCommand } from '../../src/plugin/backend/shell/command.ts';
import { type Script, sh } from '../../src/plugin/backend/shell/quote.ts';
import { localShell } from '../../src/plugin/backend/shell/run.ts';
import { sshBackend } from '../../drivers/ssh/index.ts';
import { fileCluster } from './file-cluster.ts';

describe("an operator's command", () => {
  const vm = `a'b "c" $(echo d) \`echo e\`; *`;

  it.each([['printf %s pre-{vm}'], [['printf', '%s', 'pre-{vm}']]])('gets a name as text: %j', async (command) => {
    expect(await localShell(compileCommand('it', command, ['vm'])({ vm }) as Script)).toEqual({
      ok: true,
      stdout: `pre-${vm}`,
    });
  });

  it.each(['--all', '../etc', 'a\nb'])('is not run for the name %j', (name) => {
    expect(compileCommand('it', 'echo {vm}', ['vm'])({ vm: name })).toMatchObject({ ok: false, permanent: true });
  });

  it.each([
    ['sh -c "echo {vm}"', 'inside quotes'],
    ['echo {name}', 'knows only {vm}'],
  ])('is refused as %s', (command, cause) => {
    expect(() => compileCommand('it', command, ['vm'])).toThrow(cause);
  });

  it('reports the percentages that it prints as progress', async () => {
    const files = fileCluster(['a', 'b']);
    onTestFinished(files.remove);
    files.add('web', 'a');
    const migrate = `printf 'Migration: [  7 %%]\\r[ 4' >&2; sleep 0.2; printf '2.5%%] 9%% of 250%%' >&2; mv ${files.path('a/web')} ${files.path('b')}`;
    const hosts = ['a', 'b'].map((name) => ({ name, local: true }));
    const progress: number[] = [];
    const outcome = await sshBackend({
      hosts,
      ssh: files.ssh,
      commands: { ...files.commands, migrate },
    }).driver.execute(
      { kind: 'migrate', vm: 'web', from: 'a', to: 'b' },
      { signal: new AbortController().signal, onProgress: (share) => progress.push(share) },
    );
    expect([outcome, progress]).toEqual([{ ok: true }, [0.07, 0.425]]);
  });

  it('is cut off when it prints without end', async () => {
    expect(await localShell(sh`yes`)).toMatchObject({ ok: false, message: 'it printed more than 8 MiB' });
  });

  it.each([
    ['echo Welcome', 'printed no JSON'],
    [`echo '{"cores":4,"memoryMiB":1,"vms":[{"name":"a"}]}'`, 'at vms.0.state'],
  ])('makes its host unreachable, never empty, as %s', async (observe, cause) => {
    const { hosts } = await sshBackend({
      hosts: [{ name: 'a', local: true }],
      commands: { observe },
    }).monitor.observe();
    expect(hosts).toMatchObject([{ state: 'unreachable', unreachableBecause: expect.stringContaining(cause) }]);
  });
});

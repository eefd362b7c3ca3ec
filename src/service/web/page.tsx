import '../../formats/report/browser/theme.css';
import './page.css';
import { render, type VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Identity } from '../views/schemas.ts';
import { call, messageOf, token } from './api.ts';
import { Overview } from './overview.tsx';

function Page(): VNode {
  const [who, setWho] = useState<Identity>();
  const [failure, setFailure] = useState<string>();
  const signIn = (): void =>
    void call<Identity>('GET', '/whoami').then(setWho, (error: unknown) => setFailure(messageOf(error)));
  const signOut = (): void => {
    token.forget();
    location.reload();
  };
  useEffect(() => {
    if (token.get()) signIn();
  }, []);
  return (
    <main>
      <header>
        <h1>vmshift</h1>
        {who && (
          <nav class="quiet">
            {who.name === who.role ? who.role : `${who.name}, ${who.role}`} <button onClick={signOut}>Sign out</button>
          </nav>
        )}
      </header>
      {who ? (
        <Overview who={who} />
      ) : (
        <section>
          <form
            onSubmit={(event) => {
              event.preventDefault();
              token.set((new FormData(event.currentTarget).get('token') as string).trim());
              signIn();
            }}
          >
            <label>
              Token <input name="token" type="password" autocomplete="current-password" required />
            </label>{' '}
            <button class="primary">Sign in</button>
          </form>
          <p class="quiet">The controller's state folder holds operator.token, submitter.token and reader.token.</p>
          {failure && <p class="warning">{failure}</p>}
        </section>
      )}
    </main>
  );
}

// The demo prints a link that holds its token, which is then taken out of the address bar and the history.
const linked = new URLSearchParams(location.hash.slice(1)).get('token');
if (linked !== null) {
  token.set(linked);
  history.replaceState(null, '', location.pathname);
}
render(<Page />, document.getElementById('page')!);

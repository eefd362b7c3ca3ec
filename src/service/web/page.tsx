import '../../formats/report/browser/theme.css';
import './page.css';
import { render, type VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { Identity } from '../views/schemas.ts';
import { call, type CallFailure, token } from './api.ts';
import { keepFocus } from './focus.ts';
import { Overview } from './overview.tsx';

/** The demo prints a link that holds its token, which is then taken out of the address bar and the history. */
function takeLinkedToken(): boolean {
  const linked = new URLSearchParams(location.hash.slice(1)).get('token');
  if (linked === null) return false;
  token.set(linked);
  history.replaceState(null, '', location.pathname);
  return true;
}

function Page(): VNode {
  const [{ who, failure }, setSession] = useState<{ who?: Identity; failure?: string }>({});
  const signOut = (why?: string): void => {
    token.forget();
    setSession({ failure: why });
  };
  const signIn = (): void => {
    const tried = token.get();
    setSession({});
    call<Identity>('GET', '/whoami').then(
      (identity) => tried === token.get() && setSession({ who: identity }),
      ({ message }: CallFailure) => tried === token.get() && setSession({ failure: message }),
    );
  };
  useLayoutEffect(() => {
    if (takeLinkedToken() || token.get()) signIn();
    addEventListener('hashchange', () => takeLinkedToken() && signIn());
  }, []);
  return (
    <main>
      <header>
        <h1>vmshift</h1>
        {who && (
          <nav class="quiet">
            {who.name === who.role ? who.role : `${who.name}, ${who.role}`}{' '}
            <button onClick={() => signOut()}>Sign out</button>
          </nav>
        )}
      </header>
      {who ? (
        <Overview who={who} onRefused={signOut} />
      ) : (
        <section>
          <form
            onSubmit={(event) => {
              event.preventDefault();
              token.set(new FormData(event.currentTarget).get('token') as string);
              signIn();
            }}
          >
            <label>
              Token <input name="token" type="password" autocomplete="current-password" required />
            </label>{' '}
            <button class="primary">Sign in</button>
          </form>
          <p class="quiet">The controller's state folder holds operator.token, submitter.token and reader.token.</p>
          {failure && (
            <p class="warning" role="alert">
              Not signed in: {failure}.
            </p>
          )}
        </section>
      )}
    </main>
  );
}

keepFocus();
render(<Page />, document.getElementById('page')!);

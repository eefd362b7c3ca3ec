import { options } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';

/** What the page is being shown on. */
export type Medium = 'light' | 'dark' | 'paper';

const darkScreen = matchMedia('(prefers-color-scheme: dark)');
const listeners = new Set<(medium: Medium) => void>();
let isPrinting = false;

const presentMedium = (): Medium => (isPrinting ? 'paper' : darkScreen.matches ? 'dark' : 'light');

/** Renders at once, since the browser lays out the sheets as soon as `beforeprint` returns. */
function announce(): void {
  document.documentElement.classList.toggle('paper', isPrinting);
  options.debounceRendering = (render) => render();
  for (const listener of listeners) listener(presentMedium());
  options.debounceRendering = undefined;
}

darkScreen.addEventListener('change', announce);
for (const type of ['beforeprint', 'afterprint']) {
  addEventListener(type, () => {
    isPrinting = type === 'beforeprint';
    announce();
  });
}

export function useMedium(): Medium {
  const [medium, setMedium] = useState(presentMedium);
  useLayoutEffect(() => {
    listeners.add(setMedium);
    return () => void listeners.delete(setMedium);
  }, []);
  return medium;
}

const PARTS = 'tr, article, section, aside, dialog';

/** When what has the focus is moved or removed, the focus stays with it or goes to the nearest part of the page. */
export function keepFocus(): void {
  let path: HTMLElement[] = [];
  document.addEventListener('focusin', (event) => {
    path = event
      .composedPath()
      .filter((each): each is HTMLElement => each === event.target || (each instanceof Element && each.matches(PARTS)));
  });
  document.addEventListener('pointerdown', ({ target }) => {
    if (!path[0]?.contains(target as Node)) path = [];
  });
  new MutationObserver(() => {
    const heir = document.activeElement === document.body && path.find(({ isConnected }) => isConnected);
    if (!heir) return;
    if (heir.matches(PARTS)) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}

// Where the reader is: a path and its parameters in the address's fragment, and how far they have
// scrolled. A link, a reload and the Back button all lead to the same place.

const maxRemembered = 100;

export function place() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { path, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** The present fragment with some parameters changed. An empty value removes one. */
export function fragmentWith(changes) {
  const { path, parameters } = place();
  const query = new URLSearchParams(
    Object.entries({ ...parameters, ...changes }).filter(([, value]) => value)).toString();
  return `#${path}${query && '?'}${query}`;
}

export const replaceFragment = (fragment) => history.replaceState(history.state, '', fragment);

// A view is empty until its data has come, so the browser cannot restore the position by itself.
history.scrollRestoration = 'manual';
const positions = new Map(JSON.parse(sessionStorage.getItem('positions')));
const scrollers = () => [document.scrollingElement, ...document.querySelectorAll('.scrolls')];
/** Names the entry of the browser's history whose view is on the screen. */
let entry = null;

function rememberPosition() {
  if (entry) positions.set(entry, scrollers().map((box) => [box.scrollLeft, box.scrollTop]));
}

/** Call it when the address has changed, while the old view is still there. */
export function leaveEntry() {
  rememberPosition();
  entry = null;
}

/** Call it whenever a view was shown. It scrolls only after the first. */
export function settleInEntry() {
  if (entry) return;
  entry = history.state?.entry ?? `${Date.now()} ${Math.random()}`;
  history.replaceState({ entry }, '');
  scrollers().forEach((box, index) => box.scrollTo(...(positions.get(entry)?.[index] ?? [0, 0])));
}

addEventListener('pagehide', () => {
  rememberPosition();
  sessionStorage.setItem('positions', JSON.stringify([...positions].slice(-maxRemembered)));
});

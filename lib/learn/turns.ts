/** Taken now, so that training goes on after a test has faked the clock. Only Node has `setImmediate`. */
const later: (callback: () => void) => unknown = globalThis.setImmediate ?? setTimeout;

/** Lets the event loop run whatever else is waiting. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => later(resolve));
}

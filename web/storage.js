// What outlives a reload. It is the tab's own, so that a chat lasts no longer than its key.

// A proxy may serve several servers, and other pages, from one origin.
const PREFIX = `reprise ${location.pathname} `;
let closed = false;

// "Back" can bring a page back with its memory, and so with a key that has been forgotten since.
addEventListener("pageshow", ({ persisted }) => {
  closed ||= persisted;
  if (persisted) location.reload();
});

/**
 * @param {string} name
 * @returns {unknown} null if there is none
 */
export function recall(name) {
  return JSON.parse(sessionStorage.getItem(PREFIX + name) ?? "null");
}

/**
 * @param {string} name
 * @param {unknown} value
 * @returns {boolean} false if the browser has no room for it
 */
export function keep(name, value) {
  try {
    if (!closed) sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function forgetAll() {
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  }
}

/** Nothing is kept from now on, not even by what runs while the page unloads. */
export function forgetAllAndReload() {
  closed = true;
  forgetAll();
  location.reload();
}

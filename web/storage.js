// Stores JSON values that survive a reload: in `tab` until the tab closes, and in `browser` for all
// tabs.

// Names include the page's path, since a proxy may serve several servers and other pages from one
// origin.
const PREFIX = `reprise ${location.pathname} `;
let isStoringStopped = false;

// The Back button can restore a page with its variables, which may hold an API key that the user
// has since had forgotten. Such a page stores nothing more, and reloads.
addEventListener("pageshow", ({ persisted }) => {
  isStoringStopped ||= persisted;
  if (persisted) location.reload();
});

class Store {
  #storage;

  /** @param {Storage} storage */
  constructor(storage) {
    this.#storage = storage;
  }

  names() {
    const own = Object.keys(this.#storage).filter((name) => name.startsWith(PREFIX));
    return own.map((name) => name.slice(PREFIX.length));
  }

  /**
   * @param {string} name
   * @returns {unknown} null if there is none
   */
  recall(name) {
    return JSON.parse(this.#storage.getItem(PREFIX + name) ?? "null");
  }

  /**
   * @param {string} name
   * @param {unknown} value
   * @returns {boolean} false if the browser has no room for it
   */
  keep(name, value) {
    try {
      if (!isStoringStopped) this.#storage.setItem(PREFIX + name, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  }

  /** @param {string} name */
  forget(name) {
    this.#storage.removeItem(PREFIX + name);
  }

  /** @param {(name: string) => void} onChange gets each name that another tab changes */
  watch(onChange) {
    addEventListener("storage", ({ storageArea, key }) => {
      if (storageArea === this.#storage && key?.startsWith(PREFIX)) {
        onChange(key.slice(PREFIX.length));
      }
    });
  }
}

export const tab = new Store(sessionStorage);
export const browser = new Store(localStorage);

/**
 * Deletes all that the page has stored, and reloads. Nothing more is stored, not even by handlers
 * that run while the page unloads.
 */
export function forgetAllAndReload() {
  isStoringStopped = true;
  for (const store of [tab, browser]) {
    for (const name of store.names()) store.forget(name);
  }
  location.reload();
}

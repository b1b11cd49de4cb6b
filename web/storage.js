// What outlives a reload: in `tab` until the tab closes, and in `browser` for every tab.

// A proxy may serve several servers, and other pages, from one origin.
const PREFIX = `reprise ${location.pathname} `;
let isStoringStopped = false;

// "Back" can bring a page back with its memory, and so with a key that has been forgotten since.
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

  /** @param {(name: string) => void} onChange gets what another tab has kept or forgotten */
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

/** Nothing is kept from now on, not even by what runs while the page unloads. */
export function forgetAllAndReload() {
  isStoringStopped = true;
  for (const store of [tab, browser]) {
    for (const name of store.names()) store.forget(name);
  }
  location.reload();
}

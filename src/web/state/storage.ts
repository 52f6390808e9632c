// Access to localStorage that never throws. If the browser blocks it or it is full, the app goes on, and these values
// are lost on a reload.

function attempt<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

export function readLocal(key: string): string | undefined {
  return attempt((storage) => storage.getItem(key) ?? undefined);
}

/** Without `value`, removes the key. */
export function writeLocal(key: string, value?: string): void {
  attempt((storage) => value === undefined ? storage.removeItem(key) : storage.setItem(key, value));
}

export function localKeys(prefix = ""): string[] {
  return (attempt(Object.keys) ?? []).filter((key) => key.startsWith(prefix));
}

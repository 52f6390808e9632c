// Access to localStorage that never throws. If the browser blocks it or it is full, the app goes on, and these values
// are lost on a reload.

function attempt<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** Whether something that was written is only in memory. */
export let hasLostWrite = false;

export function readLocal(key: string): string | undefined {
  return attempt((storage) => storage.getItem(key) ?? undefined);
}

/** Without `value`, removes the key. */
export function writeLocal(key: string, value?: string): void {
  if (value === undefined) return attempt((storage) => storage.removeItem(key));
  if (!attempt((storage) => (storage.setItem(key, value), true))) hasLostWrite = true;
}

export function localKeys(): string[] {
  return attempt(Object.keys) ?? [];
}

// Keeps a `Map` within a size limit, by dropping the entries that were set longest ago.

/** Makes `key` the newest entry, and drops the oldest ones beyond `max`. */
export function setNewest<K, V>(map: Map<K, V>, key: K, value: V, max: number): void {
  map.delete(key);
  map.set(key, value);
  for (const oldest of map.keys()) {
    if (map.size <= max) break;
    map.delete(oldest);
  }
}

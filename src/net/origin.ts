// Checks the `Origin` header, so that a page on another site cannot use a visitor's browser to call this server.

/** False for a request that a page on another site made a browser send. Apps send no `Origin`. */
export function isOwnOrigin(origin: string | undefined, host: string | undefined, publicUrl: URL | undefined): boolean {
  if (origin === undefined) return true;
  const url = URL.parse(origin);
  return url !== null && (url.host === URL.parse(`${url.protocol}//${host}`)?.host || url.origin === publicUrl?.origin);
}

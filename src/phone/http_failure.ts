// The form in which the v2 server refuses an HTTP request.

export const NO_STORE = { "cache-control": "no-store" };

export function failure(status: number, error: string, { headers = {}, fields = {} } = {}): Response {
  return Response.json({ ok: false, error, ...fields }, { status, headers: { ...NO_STORE, ...headers } });
}

// Gives a page the subscription of a stand-in push service, since a browser subscribes only at its maker's service.

/**
 * An init script for the page. It keeps the key with which the app has subscribed in `localStorage.vapid`. `added` is
 * the subscription for the worker of a computer that is added.
 */
export function subscribeTo({ added, ...own }) {
  const { get } = Object.getOwnPropertyDescriptor(ServiceWorkerRegistration.prototype, "pushManager");
  function standIn() {
    const [key, json] = new URL(this.scope).pathname === "/" ? ["vapid", own] : ["added vapid", added];
    const current = () =>
      localStorage[key] && {
        options: { applicationServerKey: Uint8Array.fromBase64(localStorage[key]).buffer },
        toJSON: () => json,
        unsubscribe: () => delete localStorage[key],
      };
    return Object.assign(get.call(this), {
      getSubscription: () => Promise.resolve(current()),
      subscribe({ applicationServerKey }) {
        localStorage[key] = applicationServerKey.toBase64();
        return Promise.resolve(current());
      },
    });
  }
  Object.defineProperty(ServiceWorkerRegistration.prototype, "pushManager", { get: standIn });
}

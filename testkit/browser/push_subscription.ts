// Gives a page the subscription of a stand-in push service, since a browser subscribes only at its maker's service.

/** An init script for the page. It keeps the key with which the app has subscribed in `localStorage.vapid`. */
export function subscribeTo(json) {
  const current = () =>
    localStorage.vapid && {
      options: { applicationServerKey: Uint8Array.fromBase64(localStorage.vapid).buffer },
      toJSON: () => json,
      unsubscribe: () => delete localStorage.vapid,
    };
  PushManager.prototype.getSubscription = () => Promise.resolve(current());
  PushManager.prototype.subscribe = ({ applicationServerKey }) => {
    localStorage.vapid = applicationServerKey.toBase64();
    return Promise.resolve(current());
  };
}

/** Like {@link subscribeTo}, with one subscription for the app's own worker and another for that of an added computer. */
export function subscribeEachWorker({ own, added }) {
  const { get } = Object.getOwnPropertyDescriptor(ServiceWorkerRegistration.prototype, "pushManager");
  function standIn() {
    const [key, json] = [`vapid ${this.scope}`, new URL(this.scope).pathname === "/" ? own : added];
    const current = () =>
      sessionStorage[key] && {
        options: { applicationServerKey: Uint8Array.fromBase64(sessionStorage[key]).buffer },
        toJSON: () => json,
        unsubscribe: () => delete sessionStorage[key],
      };
    return Object.assign(get.call(this), {
      getSubscription: () => Promise.resolve(current()),
      subscribe({ applicationServerKey }) {
        sessionStorage[key] = applicationServerKey.toBase64();
        return Promise.resolve(current());
      },
    });
  }
  Object.defineProperty(ServiceWorkerRegistration.prototype, "pushManager", { get: standIn });
}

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

// Carries `bridge stop` from the admin socket to the code that ends the process. A signal would not do: on Windows it
// kills at once, and in a container the bridge has another pid than outside.
const request = Promise.withResolvers<void>();

export const stopRequested = request.promise;

export function requestStop(): void {
  request.resolve();
}

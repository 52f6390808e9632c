// The requests by which the iOS app has a Live Activity kept up to date while it is not connected.
import type { Call } from "./call.ts";

export function register({ reply }: Call<"c2s.liveActivity.register">): void {
  reply({ enabled: false });
}

export function unregister({ reply }: Call<"c2s.liveActivity.unregister">): void {
  reply({});
}

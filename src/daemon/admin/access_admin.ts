// The admin methods that need only the store, such as listing and revoking devices. They also work while no bridge
// runs.
import type { Access, DeviceView } from "../../phone/auth/access.ts";
import type { AccessAdmin } from "./api.ts";

export function accessAdmin(
  access: Access,
  isOnline: (deviceId: string) => boolean,
): Omit<AccessAdmin, "join" | "leave"> {
  return {
    devices: () => Promise.resolve(access.list().map((device) => ({ ...device, online: isOnline(device.deviceId) }))),
    async revoke(id) {
      // Revoked devices are searched too, so that a revocation that failed to reach the disk can be repeated.
      const device = findDevice(id, access.list({ orRevoked: true }));
      await access.revoke(device.deviceId);
      return device;
    },
    async setScopes({ id, scopes }) {
      const device = findDevice(id, access.list());
      await access.setScopes(device.deviceId, scopes);
      return { ...device, scopes };
    },
    setPaused: (paused) => access.setPaused(paused),
    rows: () => access.rows(),
  };
}

export function findDevice(id: string, devices: DeviceView[]): DeviceView {
  const [device, ...others] = devices.filter(({ deviceId }) => id.trim() && deviceId.startsWith(id.trim()));
  if (!device) throw new Error(`No paired device has the id "${id}". \`bridge devices\` lists them.`);
  if (others.length > 0) throw new Error(`More than one device's id starts with "${id}".`);
  return device;
}

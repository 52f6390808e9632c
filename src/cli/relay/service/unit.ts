// Writes the relay's systemd system unit.
import { type Service, STOP_SECONDS } from "../../service/manager.ts";
import { processLines, quotedPath } from "../../service/unit.ts";
import { NAME, PATHS } from "./layout.ts";

/** Short, since every computer and phone is cut off meanwhile. Long enough for `install` to see that a start failed. */
const RESTART_DELAY_SECONDS = 3;

/** `storeDir` is undefined for a relay that keeps its records in Redis. */
export function renderRelayUnit(service: Service, storeDir: string | undefined): string {
  return `# Written by \`bridge relay service install\`, which replaces it.
[Unit]
Description=DSH relay
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
${processLines(service)}
EnvironmentFile=${PATHS.envFile.replaceAll("%", "%%")}
SyslogIdentifier=${NAME}
Restart=on-failure
RestartSec=${RESTART_DELAY_SECONDS}
# Wrong flags do not mend themselves.
RestartPreventExitStatus=2
TimeoutStopSec=${STOP_SECONDS}
# Each phone and computer holds sockets open.
LimitNOFILE=524288

# Of root's powers, the relay has only that of listening on ports below 1024.
User=${NAME}
AmbientCapabilities=CAP_NET_BIND_SERVICE
CapabilityBoundingSet=CAP_NET_BIND_SERVICE
NoNewPrivileges=yes
UMask=0077
CacheDirectory=${NAME}
ReadWritePaths=${storeDir === undefined ? "" : quotedPath(storeDir)}
ProtectSystem=full
ProtectHome=read-only
PrivateDevices=yes
ProtectKernelTunables=yes
ProtectKernelModules=yes
ProtectControlGroups=yes
RestrictNamespaces=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
LockPersonality=yes
# MemoryDenyWriteExecute= is left off, since JavaScript is compiled as it runs.

[Install]
WantedBy=multi-user.target
`;
}

import assert from "node:assert/strict";
import { bestAddress } from "../../src/net/interfaces.ts";

const best = (interfaces) => bestAddress(Object.entries(interfaces).map(([name, address]) => ({ name, address })));

Deno.test("the LAN address wins over containers, virtual machines and VPNs", () => {
  const lan = "192.168.1.5";
  assert.equal(
    best({ lo: "127.0.0.1", docker0: "172.17.0.1", "br-1f2e": "172.18.0.1", virbr0: "192.168.122.1", wlan0: lan }),
    lan,
  );
  assert.equal(best({ bridge100: "192.168.64.1", utun3: "10.8.0.2", utun4: "100.101.1.2", en0: lan }), lan);
  assert.equal(
    best({ "vEthernet (WSL)": "172.20.0.1", "VMware Network Adapter VMnet8": "192.168.80.1", "Wi-Fi": lan }),
    lan,
  );
  assert.equal(best({ docker0: "172.17.0.1", br0: lan }), lan);
});

Deno.test("without a LAN the tailnet is next, and an address that no phone can reach is never chosen", () => {
  assert.equal(best({ eth0: "203.0.113.7", docker0: "172.17.0.1", tailscale0: "100.101.1.2" }), "100.101.1.2");
  assert.equal(best({ lo0: "127.0.0.1", en5: "169.254.3.4", utun9: "198.18.0.1", vmnet1: "192.168.56.1" }), undefined);
});

Deno.test("IPv6 is chosen when no IPv4 address leads to the LAN, and never one that needs an interface's name", () => {
  const of = (...entries) =>
    bestAddress(entries.map((it) => it.split(" ")).map(([name, address]) => ({ name, address })));
  const useless = ["lo ::1", "lo 127.0.0.1", "en0 fe80::1", "en0 192.0.0.2", "docker0 fd00:d::1"];
  assert.equal(of(...useless), undefined);
  assert.equal(of(...useless, "tun0 10.8.0.2", "tailscale0 fd7a:115c:a1e0::1", "en0 2001:db8::5"), "2001:db8::5");
  assert.equal(of("en0 2001:db8::5", "en0 fd12::5"), "fd12::5");
  assert.equal(of("en0 2001:db8::5", "en0 fd12::5", "en0 192.168.1.5"), "192.168.1.5");
});

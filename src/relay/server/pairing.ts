// Pairs a phone with the relay by a six-digit code. The phone asks for a code, an admin approves it, and the phone then
// exchanges the code for its token.
import { randomInt } from "node:crypto";
import { HOUR, SECOND } from "../../runtime/clock.ts";
import type { Stored } from "../../store/records.ts";
import { toSeconds, V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import { type RateCheck, rateCheck } from "./limits.ts";
import type { Registry } from "./registry.ts";

/** With few codes waiting, an admin who mistypes a code is unlikely to approve someone else's. */
const MAX_CODES = 256;

export const UNNAMED = "unnamed phone";

type Code = Stored<"code">;

export class Pairing {
  readonly #context: RelayContext & { registry: Registry };
  readonly #countAttempt: RateCheck;
  readonly #countGuess: RateCheck;

  constructor(context: RelayContext & { registry: Registry }) {
    const { records, settings } = context;
    this.#context = context;
    this.#countAttempt = rateCheck(records, "pairing attempts", {
      count: settings.pairAttemptsPerHour,
      windowMs: HOUR,
    });
    this.#countGuess = rateCheck(records, "wrong codes", { count: settings.wrongClaimsPerHour, windowMs: HOUR });
  }

  /** Makes a code. An admin passes no `address`, and is not limited. */
  async start(deviceName: string, address?: string): Promise<{ code: string; expiresAt: number; ttlSeconds: number }> {
    const { records, settings: { pairTtlSeconds: ttlSeconds }, clock } = this.#context;
    if (address !== undefined) await this.#countAttempt(address);
    if ((await this.pending()).size >= MAX_CODES && address !== undefined) {
      throw new V1Error("rate_limited", `Too many pairings are waiting. Try again in ${ttlSeconds} s`);
    }
    const expiresAt = clock.now() + ttlSeconds * SECOND;
    while (true) {
      const code = String(randomInt(1e6)).padStart(6, "0");
      const isTaken = await records.update("code", code, (old) => old ?? { deviceName, expiresAt, address });
      if (!isTaken) return { code, expiresAt: toSeconds(expiresAt), ttlSeconds };
    }
  }

  /** The codes that have not expired. It deletes the others. */
  async pending(): Promise<Map<string, Code>> {
    const { records } = this.#context;
    const live = new Map<string, Code>();
    for (const [code, record] of [...await records.list("code")]) {
      if (this.#isLive(record)) live.set(code, record);
      else await records.update("code", code, (old) => this.#isLive(old) ? old : undefined);
    }
    return live;
  }

  /** Undefined if there is no such code, or it has expired. */
  async approve(code: string, approval: Partial<Code> & { approvedBy: string }): Promise<Code | undefined> {
    const old = await this.#context.records.update("code", code, (old) => old && { ...old, ...approval });
    return old && this.#isLive(old) ? { ...old, ...approval } : undefined;
  }

  async claim(code: string, address: string): Promise<{ deviceToken: string; deviceId: string; deviceName: string }> {
    const { records, registry, log } = this.#context;
    await this.#countAttempt(address);
    // A claim from any address but the one that started the code may be a guess, and all such claims share one limit.
    // Guessers who use it up therefore do not keep out the phone that started the code.
    if ((await records.get("code", code))?.address !== address) await this.#countGuess("");
    const old = await records.update("code", code, (old) => old?.approvedBy === undefined ? old : undefined);
    if (old?.approvedBy === undefined || !this.#isLive(old)) {
      throw new V1Error("pair_not_ready", "The code has not been approved, has expired or has been used");
    }
    const { deviceName, approvedBy, desktops } = old;
    const { id, token } = await registry.issuePhone({ name: deviceName, approvedBy, desktops });
    log.info(`Paired "${deviceName}" (${id})`);
    return { deviceToken: token, deviceId: id, deviceName };
  }

  #isLive(code: Code | undefined): boolean {
    return code !== undefined && code.expiresAt > this.#context.clock.now();
  }
}

import { randomInt } from "node:crypto";
import { HOUR, SECOND } from "../../runtime/clock.ts";
import type { Stored } from "../../store/records.ts";
import { toSeconds, V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import { type Gate, rateGate } from "./limits.ts";
import type { Registry } from "./registry.ts";

/** Keeps an admin's typing mistake unlikely to approve a stranger's code. */
const MAX_CODES = 256;

export const UNNAMED = "unnamed phone";

type Code = Stored<"code">;

/** Six-digit codes: a phone starts one, an admin approves it, and the phone claims its token. */
export class Pairing {
  readonly #context: RelayContext & { registry: Registry };
  readonly #attempts: Gate;
  readonly #guesses: Gate;

  constructor(context: RelayContext & { registry: Registry }) {
    const { records, settings } = context;
    this.#context = context;
    this.#attempts = rateGate(records, "pairing attempts", { count: settings.pairAttemptsPerHour, windowMs: HOUR });
    this.#guesses = rateGate(records, "wrong codes", { count: settings.wrongClaimsPerHour, windowMs: HOUR });
  }

  /** An admin has no `address`, and no limit. */
  async start(deviceName: string, address?: string): Promise<{ code: string; expiresAt: number; ttlSeconds: number }> {
    const { records, settings: { pairTtlSeconds: ttlSeconds }, clock } = this.#context;
    if (address !== undefined) await this.#attempts(address);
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
    await this.#attempts(address);
    // Any other claim may be a guess. Guessers who use up the allowance do not keep out the phone that started the code.
    if ((await records.get("code", code))?.address !== address) await this.#guesses("");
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

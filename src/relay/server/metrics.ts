// One relay node's metrics, for Prometheus. No label holds a value that a phone or a desktop can choose.
import { Counter, Gauge, Histogram, Registry } from "@prometheus-io/client";
import process from "node:process";
import { STATUSES, STREAM_OP } from "../wire.ts";

const OVERFLOWS = [
  "slow_phone",
  "phone_frames",
  "in_flight",
  "slow_desktop",
  "subscriptions",
  "asks",
  "audit",
  "slow_node",
  "gap",
  "streams",
] as const;
type Overflow = typeof OVERFLOWS[number];

const STREAM_OUTCOMES = ["ok", "offline", "timeout", "rate_limited", "unknown_name", "bad_opening"] as const;
export type StreamOutcome = typeof STREAM_OUTCOMES[number];

const BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60];

export class Metrics {
  /** By whom they went to. Plain numbers, because they are added to for every packet. */
  readonly streamBytes = { phone: 0, computer: 0 };
  readonly #registry = new Registry();
  readonly #streams = this.#counter("streams_total", "Connections that were passed on or refused", ["outcome"]);
  readonly #ops = this.#counter("ops_total", "Ops, streams and decisions that were routed", ["op", "outcome"]);
  readonly #refusals = this.#counter("refusals_total", "Requests that were answered with an error", ["code"]);
  readonly #overflows = this.#counter("overflows_total", "Times that a limit was met, or messages lost", ["cause"]);
  readonly #seconds = new Histogram({
    ...this.#about("op_seconds", "From routing an op or a decision to its answer"),
    labelNames: ["op"],
    buckets: BUCKETS,
  });

  constructor() {
    // Each starts at 0, because Prometheus sees no increase in a counter that first appears at 1.
    for (const cause of OVERFLOWS) this.#overflows.inc({ cause }, 0);
    for (const outcome of STREAM_OUTCOMES) this.#streams.inc({ outcome }, 0);
    const { streamBytes } = this;
    new Counter({
      ...this.#about("stream_bytes_total", "Bytes that were passed on"),
      labelNames: ["to"],
      collect() {
        this.reset();
        for (const [to, bytes] of Object.entries(streamBytes)) this.inc({ to }, bytes);
      },
    });
    this.gauge("resident_bytes", "Memory in use", () => process.memoryUsage.rss());
  }

  gauge(name: string, help: string, read: () => number): void {
    new Gauge({
      ...this.#about(name, help),
      collect() {
        this.set(read());
      },
    });
  }

  op(op: string, { errorCode, seconds }: { errorCode: string | null; seconds: number }): void {
    this.#ops.inc({ op, outcome: errorCode === null ? "ok" : known(errorCode) });
    // A stream lasts for as long as someone watches, so its duration says nothing about latency.
    if (op !== STREAM_OP) this.#seconds.observe({ op }, seconds);
  }

  refusal(code: string): void {
    this.#refusals.inc({ code: known(code) });
  }

  stream(outcome: StreamOutcome): void {
    this.#streams.inc({ outcome });
  }

  overflow(cause: Overflow): void {
    this.#overflows.inc({ cause });
  }

  async serve(request: Request): Promise<Response> {
    if (new URL(request.url).pathname !== "/metrics") return new Response("See /metrics\n", { status: 404 });
    return new Response(await this.#registry.metrics(), { headers: { "content-type": this.#registry.contentType } });
  }

  #counter<L extends string>(name: string, help: string, labelNames: L[]): Counter<L> {
    return new Counter({ ...this.#about(name, help), labelNames });
  }

  #about(name: string, help: string) {
    return { name: `bridge_relay_${name}`, help, registers: [this.#registry] };
  }
}

function known(code: string): string {
  return Object.hasOwn(STATUSES, code) ? code : "other";
}

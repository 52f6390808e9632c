// Reads the first bytes of a connection to a relay with a domain, to learn who has connected: a TLS client, or a
// computer that comes for a phone's stream. It takes no more from the socket than it needs.
import type { Buffer } from "node:buffer";
import { isIP, type Socket } from "node:net";
import { type ClientHello, HANDSHAKE_RECORD, type Parser, readClientHello } from "../../net/client_hello.ts";
import { parseStreamLine, type StreamLine } from "../reach/wire.ts";

/** Enough to tell the kinds apart, and the length of a TLS record's header. */
const START_BYTES = 5;
/** The longest line of the PROXY protocol, version 1. */
const MAX_LINE_BYTES = 107;

type Opening = ({ hello: ClientHello } | StreamLine) & {
  /** The caller's address, if a proxy that is trusted has named it. */
  proxiedAddress?: string | undefined;
};

/** Rejects if the bytes are anything else, or the socket ends first. The caller sets the deadline. */
export function readOpening(socket: Socket, trustsProxy: boolean): Promise<Opening> {
  const parser = parse(trustsProxy);
  let step = parser.next();
  return new Promise((resolve, reject) => {
    const onEnd = () => reject(new Error("The caller has left"));
    function onReadable(): void {
      try {
        while (!step.done) {
          const bytes: Buffer | null = socket.read(step.value);
          if (!bytes) return;
          if (bytes.length < step.value) return onEnd();
          step = parser.next(bytes);
        }
        socket.off("readable", onReadable).off("end", onEnd).off("close", onEnd);
        resolve(step.value);
      } catch (error) {
        reject(error);
      }
    }
    socket.on("readable", onReadable).on("end", onEnd).on("close", onEnd);
  });
}

function* parse(trustsProxy: boolean): Parser<Opening> {
  const start = yield START_BYTES;
  if (start[0] === HANDSHAKE_RECORD) return { hello: yield* readClientHello(start) };
  let line = start.toString("latin1");
  if (line !== "STREA" && !(trustsProxy && line === "PROXY")) throw new Error("Not TLS");
  while (!line.endsWith("\r\n") && line.length < MAX_LINE_BYTES) line += (yield 1).toString("latin1");
  const stream = parseStreamLine(line);
  if (stream) return stream;
  const [isProxyLine, address = ""] = /^PROXY (?:UNKNOWN|TCP[46] (\S+) ).*\r\n$/.exec(line) ?? [];
  if (!isProxyLine) throw new Error("Not a known first line");
  return { ...yield* parse(false), proxiedAddress: isIP(address) ? address : undefined };
}

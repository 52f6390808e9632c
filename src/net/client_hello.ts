// Reads the server name and the protocols from a TLS ClientHello (RFC 8446, section 4.1.2), which a client sends
// before anything is encrypted. The libraries for this read a single record, but tools against censorship split
// the message over several.
import { Buffer } from "node:buffer";
import { KIB } from "../runtime/bytes.ts";

/** With its record headers. One with a post-quantum key and a session ticket takes about 3 KB. */
export const MAX_CLIENT_HELLO_BYTES = 16 * KIB;
export const HANDSHAKE_RECORD = 0x16;
const CLIENT_HELLO = 1;
const HEADER_BYTES = { record: 5, message: 4 };
const VERSION_AND_RANDOM_BYTES = 2 + 32;
const EXTENSIONS = { serverName: 0, alpn: 16 };

export interface ClientHello {
  /** In lower case. Empty if there is none. */
  serverName: string;
  protocols: string[];
  /** The records as they arrived. */
  bytes: Buffer;
}

/** A parser yields how many bytes it needs, and is resumed with just those. It throws if they make no sense. */
export type Parser<T> = Generator<number, T, Buffer>;

/** `header` is that of the first record. Its length is checked before the record is waited for. */
export function* readClientHello(header: Buffer): Parser<ClientHello> {
  const [records, fragments]: [Buffer[], Buffer[]] = [[], []];
  let [total, received, needed] = [0, 0, Infinity];
  for (;; header = yield HEADER_BYTES.record) {
    const length = header.readUInt16BE(3);
    total += HEADER_BYTES.record + length;
    if (header[0] !== HANDSHAKE_RECORD || length === 0) throw new Error("Not a TLS handshake");
    if (total > MAX_CLIENT_HELLO_BYTES) throw new Error("The ClientHello is too large");
    const fragment = yield length;
    records.push(header, fragment);
    fragments.push(fragment);
    received += length;
    if (needed === Infinity && received >= HEADER_BYTES.message) {
      const start = Buffer.concat(fragments, HEADER_BYTES.message);
      needed = HEADER_BYTES.message + start.readUIntBE(1, 3);
      if (start[0] !== CLIENT_HELLO || needed > MAX_CLIENT_HELLO_BYTES) throw new Error("Not a ClientHello");
    }
    if (received >= needed) return { ...fieldsOf(Buffer.concat(fragments, needed)), bytes: Buffer.concat(records) };
  }
}

function fieldsOf(message: Buffer): Omit<ClientHello, "bytes"> {
  const fields = new Fields(message);
  fields.take(HEADER_BYTES.message + VERSION_AND_RANDOM_BYTES);
  // The session id, the cipher suites and the compression methods.
  for (const lengthBytes of [1, 2, 1]) fields.vector(lengthBytes);
  const found = { serverName: "", protocols: [] as string[] };
  for (const extensions = fields.vector(2); !extensions.isEmpty;) {
    const [type, data] = [extensions.take(2).readUInt16BE(), extensions.vector(2)];
    if (type === EXTENSIONS.serverName) {
      const names = data.vector(2);
      // The type of the name. There is only one.
      names.take(1);
      found.serverName = names.vector(2).text.toLowerCase();
    } else if (type === EXTENSIONS.alpn) {
      for (const names = data.vector(2); !names.isEmpty;) found.protocols.push(names.vector(1).text);
    }
  }
  return found;
}

class Fields {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  get isEmpty(): boolean {
    return this.#rest.length === 0;
  }

  get text(): string {
    return this.#rest.toString("latin1");
  }

  take(count: number): Buffer {
    if (count > this.#rest.length) throw new Error("The ClientHello is cut short");
    const taken = this.#rest.subarray(0, count);
    this.#rest = this.#rest.subarray(count);
    return taken;
  }

  /** A field that starts with its own length. */
  vector(lengthBytes: number): Fields {
    return new Fields(this.take(this.take(lengthBytes).readUIntBE(0, lengthBytes)));
  }
}

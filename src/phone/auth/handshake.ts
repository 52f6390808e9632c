// The server's side of the v2 login. A new socket is sent a challenge, and has one try at a proof: the challenge,
// signed with the key of a paired device.
import type { Scope } from "../../protocol/constants.ts";
import type { Challenge } from "../../protocol/login.ts";
import { type Envelope, Proof } from "../../protocol/payloads.ts";
import { randomToken } from "../../runtime/bytes.ts";
import { type Clock, SECOND } from "../../runtime/clock.ts";
import type { FrameSocket } from "../connection/frame_socket.ts";
import { type Access, knownScopes } from "./access.ts";
import { isSignedBy } from "./signature.ts";

const CHALLENGE_LIFETIME_MS = 30 * SECOND;

export interface Login {
  proof: Proof;
  scopes: Scope[];
  /** The `id` of the frame that carried the proof. */
  id: string | undefined;
  /** From the challenge to the proof. */
  roundTripMs: number;
}

interface HandshakeOptions {
  access: Access;
  audience: string;
  /** Set for a socket from a foreign origin. Only a device that was paired from there can log in on it. */
  origin: string | undefined;
  clock: Clock;
  /** Called in the same tick as the device's record is read, so that no revocation can fall between the two. */
  onLogin(login: Login): void;
  onFault(error: unknown): void;
}

export function challenge(frames: FrameSocket, options: HandshakeOptions): void {
  const { access, audience, origin, clock } = options;
  const issuedAt = clock.now();
  const issued: Challenge = { nonce: randomToken(24), audience, issuedAt, expiresAt: issuedAt + CHALLENGE_LIFETIME_MS };
  const cancelDeadline = clock.after(CHALLENGE_LIFETIME_MS, () => frames.close("late"));
  frames.socket.closing.addEventListener("abort", cancelDeadline);

  async function verify({ id, payload }: Envelope): Promise<void> {
    const deny = (cause: "badProof" | "revoked", message: string) => {
      frames.refuse("E_AUTH", message, id);
      frames.close(cause);
    };
    // The deadline's timer is not enough: timers stand still while the computer sleeps, and the clock does not.
    if (clock.now() > issued.expiresAt) return frames.close("late");
    const roundTripMs = Math.max(0, clock.now() - issuedAt);
    const proof = Proof.safeParse(payload).data;
    const publicKey = proof && matchesChallenge(proof, issued) && access.get(proof.deviceId)?.publicKey;
    const isGenuine = publicKey && await isSignedBy(publicKey, proof);
    const device = isGenuine && access.get(proof.deviceId);
    if (frames.socket.closing.aborted) return;
    if (!device || (origin !== undefined && device.origin !== origin)) {
      return deny("badProof", "The device is not paired, or its proof is not valid");
    }
    if (device.revokedAt !== undefined) return deny("revoked", "The device was revoked");
    cancelDeadline();
    options.onLogin({ proof, scopes: knownScopes(device.scopes), id, roundTripMs });
  }

  let tried = false;
  frames.onEnvelope = (envelope) => {
    if (envelope.type === "c2s.ping") return frames.pong(envelope.id);
    if (envelope.type !== "c2s.auth.prove" || tried) {
      return frames.refuse(
        "E_PROTOCOL",
        "Before the welcome, only one c2s.auth.prove and c2s.ping are allowed",
        envelope.id,
      );
    }
    tried = true;
    verify(envelope).catch(options.onFault);
  };
  frames.send("s2c.auth.challenge", issued);
}

function matchesChallenge(proof: Proof, issued: Challenge): boolean {
  return (["nonce", "audience", "issuedAt", "expiresAt"] as const).every((field) => proof[field] === issued[field]);
}

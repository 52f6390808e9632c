// Finds a pairing link in text that a person has pasted, scanned or retyped.

export interface Invitation {
  code: string;
  /** The bridge's address, as the link gives it. */
  origin: string;
  audience: string;
  /** A web link pins a key only for a self-signed certificate. The DeepPilot app's link does so at a relay too. */
  hasPin: boolean;
  isWebLink: boolean;
  /** Prompts to suggest in an empty session, from `try=`. `deno task dev` sets them. */
  examples: string[];
}

/** Takes the link for the web app or for the iOS app, also inside other text, wrapped by a terminal or retyped. */
export function parseInvitation(text: string): Invitation | undefined {
  // A link's own spaces are written as "+", so `%20` comes from a browser that was given a wrapped line.
  const joined = text.normalize("NFKC").replace(/[\s\p{Cf}]|%20/gu, "").replaceAll("&amp;", "&");
  const [, address, query] = /(?:deeppilot:\/\/|(https?:\/\/[^/?#]+).*?)pair\?(.*)/i.exec(joined) ?? [];
  const fields = new URLSearchParams(query);
  const field = (name: string) => fields.get(name)?.replace(/\s/g, "") ?? "";
  // The audience is matched by its length. It can be the link's last field, and with the spaces removed, any words
  // after the link are joined to it.
  const [audience] = /^deeppilot:[\w-]{22}/.exec(field("a")) ?? [];
  const [code, origin] = [field("c"), address ?? field("h")];
  if (!code || !audience) return undefined;
  return { code, origin, audience, hasPin: fields.has("f"), isWebLink: !!address, examples: fields.getAll("try") };
}

/** Whether the link says that the bridge at `origin` has a certificate which browsers do not trust. */
export function isSelfSigned(origin: string, invitation: Invitation): boolean {
  return invitation.hasPin && invitation.origin === `https://${new URL(origin).host}`;
}

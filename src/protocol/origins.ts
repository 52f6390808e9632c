// Our extension: the web app that one bridge serves can pair with others. This says which origins can take part.

/**
 * An origin as a browser writes it, at which no one on the network can change the page or read its traffic: `https`,
 * or loopback. The host has none of the characters that mean something in a content security policy.
 */
export function isTrustworthyOrigin(origin: string): boolean {
  return /^(https:\/\/[a-z\d.-]{1,253}|http:\/\/(127\.0\.0\.1|localhost))(:\d{1,5})?$/.test(origin);
}

// The error for a command line that is wrong. It makes the command exit with 2.

/** Commander must not report these itself, because it would repeat a value that may hold a token. */
export class UsageError extends Error {}

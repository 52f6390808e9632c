// The error for a command line that is wrong. It makes the command exit with 2.

/** Thrown in place of Commander's own errors, which would repeat a flag's value, and that may hold a token. */
export class UsageError extends Error {}

// Read-only access to the files in a session's folder.
export class Files {}

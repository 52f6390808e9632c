// What has changed in a session's folder, according to the user's own git.
export class Git {}

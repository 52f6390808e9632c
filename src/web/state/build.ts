// Which version of the app this page runs.

/** A digest of the app's files. The build writes it into the page. */
export function pageBuild(): string {
  return document.querySelector<HTMLMetaElement>("meta[name=build]")?.content ?? "";
}

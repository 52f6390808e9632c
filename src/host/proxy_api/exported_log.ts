// Reads a session's messages out of DSH's ZIP export. For each page of a session that it has not loaded, DSH 0.1.0 first
// lists every log that it has, which takes half a second among 1,000. Its export skips that, and so is many times faster.
import { parseJson } from "../../runtime/bytes.ts";
import { currentEvent, WireEvent } from "../events.ts";
import type { SessionEvent } from "../schemas.ts";

/** Most lines are tokens and tool results, which are not worth parsing. */
const MESSAGE = /"type":"(user|assistant)\/message"/;

/** Oldest first. The log is the ZIP's first file, so the download ends before the images that follow it. */
export async function* messagesInExport(zip: AsyncIterable<Uint8Array>): AsyncGenerator<SessionEvent> {
  // It is loaded on first use, to keep the start short. Its build for Node would also load worker threads.
  const { Unzip, UnzipInflate } = await import("fflate/browser");
  const decoder = new TextDecoder();
  let [text, isFirstFile, isWhole] = ["", true, false];
  const unzip = new Unzip((file) => {
    if (!isFirstFile) return;
    isFirstFile = false;
    file.ondata = (error, bytes, isLast) => {
      if (error) throw error;
      text += decoder.decode(bytes, { stream: !isLast });
      isWhole = isLast;
    };
    file.start();
  });
  unzip.register(UnzipInflate);
  for await (const chunk of zip) {
    unzip.push(chunk);
    const lines = text.split("\n");
    text = isWhole ? "" : lines.pop() ?? "";
    for (const line of lines) {
      const event = MESSAGE.test(line) && WireEvent.safeParse(parseJson(line)).data;
      if (event) yield currentEvent(event);
    }
    if (isWhole) return;
  }
  throw new Error("The export has no whole log");
}

import { diskTest } from "../../testkit/system/small_disk.ts";

diskTest(
  "a disk that is full or read-only costs no identity, pairing or revocation",
  import.meta.resolve("./disk_story.ts"),
);

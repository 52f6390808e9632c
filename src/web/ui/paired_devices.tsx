// Banners that say that another device has paired with a computer. Each stays, on every screen, until the person closes
// it: a pairing that they did not make lets a stranger run commands.
import { X } from "lucide";
import { translatedNotice } from "../text/notices.ts";
import { language, t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { ComputerName } from "./computers/computer_name.tsx";
import { IconButton } from "./controls.tsx";
import { TextWithCode } from "./inline_text.tsx";

export function PairedDevices() {
  const { pairings } = useComputer();
  return (
    <>
      {pairings.value.map((notice) => (
        <div key={notice.notificationId} class="banner paired">
          <p>
            <ComputerName />
            <strong>{translatedNotice(notice, language.value).body}</strong>
            <TextWithCode text={t.notYourDevice} />
          </p>
          <IconButton
            icon={X}
            label={t.close}
            onClick={() => pairings.value = pairings.value.filter((other) => other !== notice)}
          />
        </div>
      ))}
    </>
  );
}

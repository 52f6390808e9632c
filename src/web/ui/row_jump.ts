// Opens a transcript at the row that the route names, as the link of a search result does.
import type { Signal } from "@preact/signals";
import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Conversation } from "../state/conversation.ts";
import { route } from "../state/route.ts";
import { useComputer } from "./computer_context.ts";

const nextFrame = () => new Promise(requestAnimationFrame);

/** Returns whether the older rows that it takes are still being loaded. */
export function useRowJump(
  conversation: Conversation,
  content: RefObject<HTMLElement | null>,
  isAtEnd: Signal<boolean>,
) {
  const wanted = route.value.page === "session" ? route.value.atSeq : undefined;
  // Coming Back from a file or an output leaves the view where the person has scrolled to.
  const [reached, setReached] = useState<number>();
  const isPending = wanted !== undefined && wanted !== reached;
  const canLoad = useComputer().isOnline.value && conversation.hasTail.value;
  useEffect(() => {
    if (!isPending || !canLoad) return;
    let isWanted = true;
    async function jump(seq: number) {
      while (isWanted && conversation.lacksRowsAfter(seq)) await conversation.loadOlder();
      await nextFrame();
      if (!isWanted) return;
      const row = [...content.current?.querySelectorAll<HTMLElement>(".row") ?? []]
        .find(({ dataset }) => Number(dataset.seq) >= seq);
      content.current?.querySelector("[data-found]")?.removeAttribute("data-found");
      row?.setAttribute("data-found", "");
      isAtEnd.value = !row;
      row?.scrollIntoView();
      setReached(seq);
    }
    // The next connection goes on.
    jump(wanted).catch(({ code }) => code === "lost" || code === "offline" || setReached(wanted));
    return () => void (isWanted = false);
  }, [wanted, canLoad]);
  return isPending && canLoad;
}

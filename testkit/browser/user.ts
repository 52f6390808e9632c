// Reads, taps and types in a browser under WebDriver, and waits for the page as a person would.
import { eventually } from "../inbox.ts";

const [SHIFT, ENTER] = ["\uE008", "\uE007"];

/** Runs in the page. Leaves out what is there only for a screen reader, which hears each reply a second time. */
function visibleText() {
  const unseen = [...document.querySelectorAll("*")].filter((it) => it.offsetWidth === 1 && it.offsetHeight === 1);
  return unseen.reduce((text, { innerText }) => {
    const at = text.lastIndexOf(innerText);
    return at < 0 ? text : text.slice(0, at) + text.slice(at + innerText.length);
  }, document.body.innerText);
}

/**
 * Runs in the page. Returns the centre of the last control with that label or line of text, provided that it is not
 * moving, covered or disabled. After the click, `wasTapped` tells whether the control accepted it.
 */
async function aim(name) {
  const isReady = (it) => !(it.control ?? it).closest(":disabled, [aria-disabled=true]");
  const control = [...document.querySelectorAll("button, a, label, input, textarea")].findLast((it) =>
    it.getClientRects().length > 0 && [it.getAttribute("aria-label"), ...it.innerText.split("\n")].includes(name)
  );
  if (!control) return;
  function middle() {
    const { x, y, width, height } = control.getBoundingClientRect();
    return { x: Math.round(x + width / 2), y: Math.round(y + height / 2) };
  }
  const { x, y } = middle();
  if (!control.contains(document.elementFromPoint(x, y))) return void control.scrollIntoView({ block: "center" });
  for (let frames = 0; frames < 2; frames++) await new Promise(requestAnimationFrame);
  if (middle().x !== x || middle().y !== y || !isReady(control)) return;
  globalThis.wasTapped = () => false;
  function note(event) {
    const isHit = control.contains(event.target);
    globalThis.wasTapped = () => isHit && !event.defaultPrevented;
  }
  addEventListener("click", note, { capture: true, once: true });
  return { x, y };
}

export function userOf(browser) {
  /** Calls `fn` in the page. The result travels as JSON, since BiDi encodes all values but strings in its own way. */
  async function run(fn, ...args) {
    const call = `(${fn})(...${JSON.stringify(args)})`;
    return JSON.parse(await browser.evaluate(`Promise.resolve(${call}).then((it) => JSON.stringify(it ?? null))`));
  }
  const text = () => run(visibleText);
  const until = (what, probe) =>
    eventually(probe).catch(async (cause) => {
      throw new Error(`Could not ${what}. The page shows:\n${await text().catch(String)}`, { cause });
    });

  /** A control can move or lock between the aim and the click, so a tap that it did not get is made again. */
  const tap = (name) =>
    until(`tap "${name}"`, async () => {
      const point = await run(aim, name);
      if (!point) return false;
      const press = ["pointerDown", "pointerUp"].map((type) => ({ type, button: 0 }));
      await browser.perform({ type: "pointer", id: "mouse", actions: [{ type: "pointerMove", ...point }, ...press] });
      return run(() => globalThis.wasTapped?.());
    });

  const hold = (value, ...during) => [{ type: "keyDown", value }, ...during, { type: "keyUp", value }];
  /** With a keyboard, Enter alone would send. */
  const keysOf = (letter) => letter === "\n" ? hold(SHIFT, ...hold(ENTER)) : hold(letter);
  const shows = async (wanted) => (await text()).split(wanted).length > 1;

  return {
    run,
    text,
    tap,
    async type(name, typed) {
      await tap(name);
      await browser.perform({ type: "key", id: "keyboard", actions: [...typed].flatMap(keysOf) });
    },
    valueOf: (name) => run((name) => document.querySelector(`[aria-label="${name}"]`)?.value, name),
    /** Takes a string or a pattern, as does `lacks`. */
    sees: (wanted) => until(`see ${wanted}`, () => shows(wanted)),
    lacks: (unwanted) => until(`see ${unwanted} go`, async () => !await shows(unwanted)),
  };
}

// Turns untrusted TeX into MathML markup with Temml. A short formula can make Temml use gigabytes, and its own limit
// counts only how often macros are expanded. So the ways to do that are refused before it sees them.
import temml from "temml";

const MAX_LENGTH = 4000;
const MAX_MARKUP_LENGTH = 200_000;
/** Temml pads each row of a matrix to the longest. This bounds the rows times the `&` of the whole formula. */
const MAX_GRID = 10_000;
/** Of a rule, a space or the like: in em, and in points. */
const MAX_SIZE: [number, number] = [10, 100];

/** A macro that calls itself can double its argument with each expansion. */
const DEFINITION = /\\(?:[gex]?def|let|futurelet|(?:new|renew|provide)command)(?![a-zA-Z])/;
/** `alignat` makes as many columns as its argument says. Any environment must be named plainly, so that it is seen. */
const UNBOUNDED_ENVIRONMENT = /\\begin(?!\s*\{(?:align(?:ed)?at\*?\}\s*\{\d\}|(?!align(?:ed)?at)[a-zA-Z]+\*?\}))/;
/** These set their argument twice, so each one inside another doubles the work. */
const DOUBLING = /\\(?:bordermatrix|cancelto|(?:math)?llap|equilibrium(?:Left|Right))/g;
const MAX_DOUBLING = 4;

/** Undefined if the formula is not valid, or is past a limit. */
export function mathmlOf(tex: string, isDisplay: boolean): string | undefined {
  const count = (pattern: RegExp) => tex.match(pattern)?.length ?? 0;
  if (tex.length > MAX_LENGTH || DEFINITION.test(tex) || UNBOUNDED_ENVIRONMENT.test(tex)) return undefined;
  const grid = (count(/[&@]/g) + 1) * (count(/\\\\|\\cr|\\newline/g) + 1);
  if (count(DOUBLING) > MAX_DOUBLING || grid * 2 ** count(DOUBLING) > MAX_GRID) return undefined;
  try {
    const markup = temml.renderToString(tex, {
      displayMode: isDisplay,
      wrap: "tex",
      maxSize: MAX_SIZE,
      throwOnError: true,
    });
    return markup.length <= MAX_MARKUP_LENGTH ? markup : undefined;
  } catch {
    return undefined;
  }
}

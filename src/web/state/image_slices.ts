// Plans how an image is fitted into DSH's limit on the length of a side. Shrinking a long screenshot to that would make
// it unreadable, so it is cut into parts that overlap.

/** DSH refuses an image with a longer side. */
const MAX_SIDE = 2000;
/** An image is cut only if it is longer than this for its width, which no photo or single screen is. */
const MAX_WHOLE_RATIO = 2.5;
/** In pixels of a part. A line of text that one part cuts through is whole in the next. */
const OVERLAP = 100;
/** Text is still easy to read at this scale, so no further attachment is spent on doing better. */
const GOOD_SCALE = 0.75;
/** A phone's screen that is narrower than this cannot be read. Rather than shrink further, the end is left out. */
const MIN_SHORT_SIDE = 400;

export interface Area {
  x: number;
  y: number;
  width: number;
  height: number;
}

interface Plan {
  /** In the image's own pixels, from the top or the left. */
  areas: Area[];
  scale: number;
  /** How much of the image the areas cover, up to 1. */
  share: number;
  isLong: boolean;
}

export function planSlices({ width, height }: { width: number; height: number }, maxParts: number): Plan {
  const [long, short] = [Math.max(width, height), Math.min(width, height)];
  const isLong = long > short * MAX_WHOLE_RATIO;
  const maxScale = Math.min(1, MAX_SIDE / short);
  const wanted = Math.ceil((long * maxScale * GOOD_SCALE - OVERLAP) / (MAX_SIDE - OVERLAP));
  const count = isLong ? Math.max(1, Math.min(wanted, maxParts)) : 1;
  const room = count * (MAX_SIDE - OVERLAP) + OVERLAP;
  const scale = Math.min(maxScale, Math.max(room / long, Math.min(GOOD_SCALE, MIN_SHORT_SIDE / short)));
  const [covered, overlap] = [Math.min(long, Math.round(room / scale)), OVERLAP / scale];
  const step = (covered - overlap) / count;
  const areas = Array.from({ length: count }, (_, at) => {
    const [start, length] = [at * step, step + overlap];
    return height > width ? { x: 0, y: start, width, height: length } : { x: start, y: 0, width: length, height };
  });
  return { areas, scale, share: covered / long, isLong };
}

// A set of open streams that are all sent the same items.
/** A stream is `{ push, signal }`, and leaves the set when its signal aborts. */
export class Topic extends Set {
  join(stream) {
    if (stream.signal.aborted) return;
    this.add(stream);
    stream.signal.addEventListener("abort", () => this.delete(stream));
  }

  publish(item) {
    for (const stream of this) stream.push(item);
  }
}

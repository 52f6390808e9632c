/** The open streams of one kind. A stream is `{ push, signal }`, and leaves when its signal aborts. */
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

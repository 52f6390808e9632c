// What phones may be told of a goal: no "Finished" for its rounds, and at most one notice of each end.

export class GoalReferee {
  #desktop;
  #referee;
  #tally;
  /** By seq, which is the same on every phone and in every replay: the notices that have been seen. */
  #notices = new Map();

  constructor(desktop, referee, tally) {
    this.#desktop = desktop;
    this.#referee = referee;
    this.#tally = tally;
  }

  judgeNotice({ seq, payload: notice }) {
    if (this.#notices.has(seq)) return;
    this.#notices.set(seq, notice);
    const { category, sessionId, title, body, notificationId } = notice;
    if (category === "turn.completed") {
      this.#tally("finished");
      return this.#require(!this.#desktop.coveredReplies.has(body), `"${title}" was sent for a round: ${body}`);
    }
    if (!title.startsWith("Goal ")) return;
    this.#tally("goal notice");
    const isComplete = category === "goal.completed";
    const ends = this.#desktop.goalEnds.filter((end) =>
      end.sessionId === sessionId &&
      (isComplete ? end.how === "complete" && notificationId === `goal-${end.id}:${sessionId}` : end.how === "block")
    );
    const same = [...this.#notices.values()].filter((other) =>
      other.title === title && (!isComplete || other.notificationId === notificationId)
    );
    this.#require(same.length <= ends.length, `"${title}" came ${same.length} times for ${ends.length} ends`);
  }

  #require(holds, what) {
    if (!holds) this.#referee.broken.push(`Goals: ${what}`);
  }
}

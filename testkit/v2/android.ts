// A model of one conversation in the DeepPilot Android app: what the app does with each frame, and what it then draws.
// The rules were read in the source of Mars-Sea/deeppilot-android at commit e0473a8. The app itself has not been run.

/** What the app's HTTP library sends. */
export const ANDROID_HEADERS = { "user-agent": "okhttp/4.12.0" };

const FIELDS = { "message.delta": "text", "thinking.delta": "thinking" };
const isStreaming = (row) => row.role === "assistant" && row.streaming;
/** In order of seq. Of rows with the same seq, the last wins. */
const unique = (rows) => [...new Map(rows.map((row) => [row.seq, row])).values()].sort((a, b) => a.seq - b.seq);

export class AndroidConversation {
  rows = [];
  /** By id: the text and thinking of each stream, which the app draws below the rows. */
  streams = new Map();
  #sessionId;
  #readsStreams = false;
  #retired = new Set();
  #isOpen = false;

  constructor(sessionId) {
    this.#sessionId = sessionId;
  }

  /** The rows stay, since the app caches them. */
  setOpen(isOpen) {
    if (isOpen !== this.#isOpen) this.forgetStreams();
    this.#isOpen = isOpen;
  }

  /** Also what the app does when it loses its connection. */
  forgetStreams() {
    this.streams.clear();
    this.#retired.clear();
  }

  /** Also what the app does on the ack of its own cancel. */
  retireStreams(ids = [...this.streams.keys()]) {
    for (const id of ids) {
      this.streams.delete(id);
      this.#retired.add(id);
    }
  }

  accept({ type, payload }) {
    if (type === "s2c.welcome") this.#readsStreams = payload.capabilities.assistantStream === true;
    if (!this.#isOpen || payload.sessionId !== this.#sessionId) return;
    if (type === "s2c.session.delta" && this.#readsStreams) this.#acceptDelta(payload);
    if (type === "s2c.session.event") this.#acceptEvent(structuredClone(payload));
    if (type === "s2c.session.tail" && payload.messages.length > 0) {
      const isOutside = ({ seq }) => seq < payload.oldestSeq || seq > payload.messages.at(-1).seq;
      this.rows = unique([...this.rows.filter(isOutside), ...structuredClone(payload.messages)]);
    }
  }

  /**
   * The keys of the list's items. The app crashes if two are the same. Thinking and tool calls that follow one another
   * make one item, as do all system rows.
   */
  get listKeys() {
    const keys = [];
    let isInActivity = false;
    for (const { seq, role, text, thinking, attachments } of this.rows) {
      const isActivity = role === "tool" ? !attachments : Boolean(thinking);
      if (isActivity && !isInActivity) keys.push(`activity ${seq}`);
      const isMessage = Boolean(text || attachments);
      if (isMessage && role !== "system") keys.push(`message ${seq}`);
      isInActivity = !isMessage && (isActivity || isInActivity);
    }
    return keys;
  }

  #acceptDelta({ streamId, kind, text }) {
    if (kind === "stream.end") return this.retireStreams([streamId]);
    if (this.#retired.has(streamId)) return;
    const stream = this.streams.getOrInsert(streamId, { text: "", thinking: "" });
    if (FIELDS[kind]) stream[FIELDS[kind]] += text;
  }

  #acceptEvent({ kind, seq, data }) {
    if (FIELDS[kind]) return this.#append(seq, FIELDS[kind], data.text);
    if (kind === "tool.start" || kind === "turn.end") this.#stopStreamingRow();
    if (kind === "message.start" || kind === "tool.start") this.#put(data);
    if (kind === "message.final") {
      if (data.role === "assistant") this.retireStreams(data.streamId && [data.streamId]);
      if (data.role !== "user") this.rows = this.rows.filter((row) => !isStreaming(row));
      if (data.role === "user" || data.text || data.thinking) this.#put({ ...data, streaming: false });
    }
    const call = kind === "tool.end" && this.rows.find(({ tool }) => tool?.callId === data.callId);
    if (call) call.tool.state = data.ok ? "ok" : "error";
    if (call && data.attachments) call.attachments = data.attachments;
    if (kind === "turn.end") {
      this.retireStreams();
      if (data.text) this.#put({ seq, role: "error", text: data.text });
    }
  }

  /** A delta event goes on in the last row only if that holds the same kind of text. Otherwise it starts a row. */
  #append(seq, field, text) {
    const last = this.rows.at(-1);
    if (last && isStreaming(last) && !last[field === "text" ? "thinking" : "text"]) {
      last[field] = (last[field] ?? "") + text;
    } else {
      this.#stopStreamingRow();
      this.rows.push({ seq, role: "assistant", [field]: text, streaming: true });
    }
  }

  #stopStreamingRow() {
    const row = this.rows.findLast(isStreaming);
    if (row) row.streaming = false;
  }

  /** A row replaces the first that has its seq, and so loses to a second one. */
  #put(row) {
    const at = this.rows.findIndex(({ seq }) => seq === row.seq);
    this.rows = at < 0 ? [...this.rows, row].sort((a, b) => a.seq - b.seq) : unique(this.rows.with(at, row));
  }
}

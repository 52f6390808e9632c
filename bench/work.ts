// What a coding agent's sessions hold, drawn from a `Seeded`.
const HOUR_MS = 3_600_000;

/** Pieces of a model's size, about four letters or two Chinese characters each. */
export const tokensOf = (text) => text.match(/\p{sc=Han}{1,2}|\s*\S{1,5}|\s+/gu);

/**
 * Turns that make at least `rows` rows: a prompt, steps that say a little and call tools, and an answer.
 * `wordiness` multiplies the length of the answers.
 */
export function* turnsOf(random, { rows, wordiness = 1 }) {
  for (let made = 0; made < rows;) {
    const working = () => ({ text: random.paragraph(1, 2), calls: random.some(1, 4, () => callOf(random)) });
    const steps = [...random.some(1, 5, working), { text: answerOf(random, wordiness), calls: [] }];
    const turn = { prompt: random.paragraph(1, 3), steps };
    made += rowsIn(turn);
    yield turn;
  }
}

export const rowsIn = ({ steps }) => steps.reduce((rows, { calls }) => rows + 1 + calls.length, 1);

function answerOf(random, wordiness) {
  const blocks = [
    () => random.paragraph(2, 4),
    () => random.paragraph(1, 3),
    () => random.some(2, 4, () => `- ${random.phrase(4, 12)}`).join("\n"),
    () => `\`\`\`ts\n${random.code(3, 8)}\n\`\`\``,
  ];
  return random.some(wordiness, 5 * wordiness, () => random.pick(blocks)()).join("\n\n");
}

/** A call with a `source` prints that file, whose text is its `output`. */
function callOf(random) {
  const id = `call_${random.hex(24)}`;
  const path = `src/${random.name()}/${random.name()}_${random.name()}_${random.name()}.ts`;
  const code = random.code(4, 24);
  const kind = random.share();
  if (kind < 0.15) return { id, name: "write", args: { file_path: path, content: code }, output: `Created ${path}` };
  if (kind < 0.9) return { id, name: "read", args: { file_path: path }, source: path, output: code };
  const args = { command: `tail -n ${random.int(30, 99)} ${path}`, description: random.phrase(3, 7) };
  return { id, name: "bash", args, source: path, output: code };
}

/** The answers of DSH's `session.list` and `workspace.list`, newest session first. */
export function catalogOf(random, count) {
  const workspaces = random.some(12, 12, () => {
    const title = `${random.name()}-${random.name()}`;
    return { workspaceId: random.uuid(), path: `/home/dev/code/${title}`, title, sessionIds: [] };
  });
  let updatedAt = Date.now();
  const sessions = random.some(count, count, () => {
    const sessionId = `session-${random.uuid()}`;
    const { path: cwd, sessionIds } = random.pick(workspaces);
    sessionIds.push(sessionId);
    updatedAt -= random.int(1, 6 * HOUR_MS);
    const projections = { asOfSeq: 0, values: projectionsOf(random) };
    return { sessionId, updatedAt, running: false, blank: false, cwd, projections };
  });
  return { sessions, workspaces };
}

function projectionsOf(random) {
  const turns = random.int(1, 30);
  const steps = random.int(turns, turns * 8);
  const perStep = (most) => random.int(steps * most / 10, steps * most);
  const todo = () => ({ content: random.phrase(4, 10), status: random.pick(["completed", "completed", "pending"]) });
  const outputTokens = perStep(900);
  return {
    title: random.some(3, 7, (at) => at % 2 ? random.word() : random.name()).join(" "),
    todos: random.share() < 0.25 ? random.some(3, 6, todo) : null,
    sessionStats: {
      turns,
      steps,
      llmMs: perStep(15_000),
      toolMs: perStep(5000),
      ttftMs: perStep(2000),
      ttftSteps: steps,
      decodeMs: perStep(12_000),
      decodeTokens: outputTokens,
    },
    tokenUsage: {
      uncachedInputTokens: perStep(4000),
      outputTokens,
      cacheReadTokens: perStep(60_000),
      cacheWriteTokens: 0,
    },
  };
}

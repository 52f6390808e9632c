/** Runs each of `contenders` once a round, with another one first each time. Returns their results by name. */
export async function alternate(rounds, contenders) {
  const names = Object.keys(contenders);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const turn of names.keys()) {
      const name = names[(round + turn) % names.length];
      results[name].push(await contenders[name](round));
    }
  }
  return results;
}

/** One field of each round's result. */
export const column = (results, field) => results.map((result) => result[field]);

export async function timed(work) {
  const began = performance.now();
  const value = await work();
  return { ms: performance.now() - began, value };
}

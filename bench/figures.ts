export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];
}

export const median = (values) => percentile(values, 0.5);

/** Prints a Markdown table. The keys of a row are the headings. */
export function printTable(title, rows) {
  const lines = [Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map(String))];
  const widths = lines[0].map((_, at) => Math.max(...lines.map((cells) => cells[at].length)));
  lines.splice(1, 0, widths.map((width) => "-".repeat(width)));
  const text = lines.map((cells) => `| ${cells.map((cell, at) => cell.padEnd(widths[at])).join(" | ")} |`);
  console.log(`\n${title}\n\n${text.join("\n")}`);
}

export function against(value, target) {
  return target === undefined ? "" : `${target}: ${value <= target ? "met" : "missed"}`;
}

/** The median of the rounds' own ratios, which a slow spell of the machine moves less than a ratio of medians. */
export function medianRatio(values, baselines) {
  return median(values.map((value, round) => value / baselines[round]));
}

/** The last two cells of a row. */
export function ratioCells(ratio, target) {
  return { Ratio: ratio.toFixed(2), Target: against(ratio, target) };
}

// A small git project, and a script in which the scripted model edits it and fails a test. `deno task dev` shows a
// newcomer the tool cards, changes and files with them, and the web app's tests use them too.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { git } from "./system/git.ts";

const FILES = {
  "README.md": `# Shop

Works out what a cart costs. **注意：**金额以分为单位。

The code is in \`src/cart.js\`. Run the tests with:

\`\`\`sh
node test.js
\`\`\`
`,
  ".gitignore": "node_modules/\n",
  "package.json": '{\n  "name": "shop",\n  "type": "module"\n}\n',
  "src/cart.js": `// Prices are in cents.
export function subtotal(items) {
  return items.reduce((sum, item) => sum + item.price * item.count, 0);
}

export function total(items) {
  const shipping = subtotal(items) >= 5000 ? 0 : 499;
  return subtotal(items) + shipping;
}
`,
  "src/old_prices.js": "export const PRICES = { tea: 450, cup: 1200 };\n",
  "test.js": `import { total } from "./src/cart.js";

const cases = Array.from({ length: 30 }, (_, n) => [\`\${n + 1} at 1.00\`, 100, n + 1, 100 * (n + 1) + 499]);
cases.push(["free shipping from 50.00", 2500, 2, 5000]);

let failed = 0;
for (const [name, price, count, expected] of cases) {
  const actual = total([{ price, count }]);
  if (actual === expected) console.log(\`\\x1b[32mPASS\\x1b[0m \${name}\`);
  else console.log(\`\\x1b[1;31mFAIL\\x1b[0m \${name}\\n  expected \${expected}, got \${actual}\`, (failed++, ""));
}
console.log(\`\${cases.length - failed} passed, \${failed} failed\`);
process.exitCode = failed > 0 ? 1 : 0;
`,
};

const DISCOUNT = `const CODES = { WELCOME: 0.1, "双十一": 0.25 };

export function discounted(cents, code) {
  return Math.round(cents * (1 - (CODES[code] ?? 0)));
}
`;

const REPLY =
  `I added discount codes in \`src/discount.js\`, and one test now fails. I changed \`>=\` to \`>\` in src/cart.js:9:

\`\`\`js
const shipping = goods > 5000 ? 0 : 499;
\`\`\`

A cart costs $$t = \\operatorname{round}(s (1 - d)) + 499$$ below the limit. **注意：**请先看一下改动。`;

const tool = (name, call) => `!tool ${name} ${JSON.stringify(call)}`;

/** What the verb `!demo` stands for. */
export const DEMO_SCRIPT = [
  "!say I'll look at how the cart is priced.",
  tool("grep", { pattern: "subtotal" }),
  tool("read", { file_path: "src/cart.js" }),
  tool("read", { file_path: "test.js" }),
  tool("bash", { command: "rm -f src/old_prices.js\nls src", description: "Remove the unused prices" }),
  tool("write", { file_path: "src/discount.js", content: DISCOUNT }),
  tool("edit", {
    file_path: "src/cart.js",
    old_string: FILES["src/cart.js"].slice(FILES["src/cart.js"].indexOf("export function total")),
    new_string: `export function total(items, code) {
  const goods = discounted(subtotal(items), code);
  const shipping = goods > 5000 ? 0 : 499;
  return goods + shipping;
}
`,
  }),
  tool("bash", {
    command:
      `printf 'import { discounted } from "./discount.js";\\n' | cat - src/cart.js > cart.tmp\nmv cart.tmp src/cart.js\nnode test.js`,
    description: "Import it and run the tests",
  }),
  `!text ${JSON.stringify(REPLY)}`,
].join("\n");

/** Commits the project in `folder`, and leaves it on a branch of its own. */
export function createExampleProject(folder) {
  for (const [path, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  git(folder, "init");
  git(folder, "add", "--all");
  git(folder, "commit", "--message", "Price a cart");
  git(folder, "switch", "--create", "discounts");
}

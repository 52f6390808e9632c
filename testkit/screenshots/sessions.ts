// The sessions that the screenshots show: what the user asks, and the script that the model plays in reply.
import { DEMO_SCRIPT } from "../example_project.ts";

const tool = (name, call) => `!tool ${name} ${JSON.stringify(call)}`;
const read = (file_path) => tool("read", { file_path });

/** `say` picks the English or the Chinese of a text. The sessions are played in this order. */
export function sessionsIn(say) {
  const reply = (english, chinese) => `!text ${JSON.stringify(say(english, chinese))}`;
  const todos = (...items) =>
    tool("todo_write", { todos: items.map(([status, ...texts]) => ({ status, content: say(...texts) })) });
  return {
    answered: {
      project: "shop",
      title: say("How shipping is charged", "运费是怎么算的"),
      prompt: say("When is shipping free?", "什么情况下免运费？"),
      script: [
        read("src/cart.js"),
        reply("It is free from 50.00, and 4.99 below that.", "满 50.00 免运费，否则收 4.99。"),
      ],
    },
    explained: {
      project: "checkout",
      title: say("Check the rounding", "检查金额的舍入"),
      prompt: say("Can a total be off by a cent?", "总价会不会差一分钱？"),
      script: [read("src/cart.js"), reply("No. Every price is in whole cents.", "不会，所有价格都以整数分计算。")],
    },
    failed: {
      project: "shop",
      title: say("Add discount codes", "添加优惠码"),
      prompt: say("Add discount codes to the cart, and run the tests.", "给购物车加上优惠码，然后跑一下测试。"),
      script: [
        ...DEMO_SCRIPT.split("\n").filter((line) => line.startsWith("!tool")).slice(0, -1),
        tool("edit", {
          file_path: "src/cart.js",
          old_string: "// Prices",
          new_string: 'import { discounted } from "./discount.js";\n\n// Prices',
        }),
        tool("bash", { command: "node test.js", description: say("Run the tests", "运行测试") }),
        reply(
          "Discount codes work, but one test fails: a cart of exactly 50.00 now pays for shipping. See `src/cart.js:10`.",
          "优惠码已经可用，但有一个测试没通过：正好 50.00 的订单现在要付运费。见 `src/cart.js:10`。",
        ),
      ],
    },
    working: {
      project: "checkout",
      title: say("Show prices in euros", "支持欧元价格"),
      prompt: say("Let customers see their total in euros.", "让顾客可以用欧元查看总价。"),
      script: [
        read("src/cart.js"),
        read("test.js"),
        reply("Totals are in cents, so I'll convert once, at the end.", "总价以分为单位，所以只在最后换算一次。"),
        tool("write", {
          file_path: "src/currency.js",
          content: "export function convert(cents, rate) {\n  return Math.round(cents * rate);\n}\n",
        }),
        todos(
          ["completed", "Read how totals are made", "了解总价的算法"],
          ["completed", "Convert the total", "换算总价"],
          ["in_progress", "Add tests for rounding", "补充舍入的测试"],
          ["pending", "Update the README", "更新 README"],
        ),
        reply("The conversion is in. Next come the tests for rounding.", "换算已经写好，接下来补充舍入的测试。"),
        "!hang",
      ],
    },
    asking: {
      project: "shop",
      title: say("Validate cart items", "校验购物车商品"),
      prompt: say("Reject items with a negative count. Use zod.", "数量为负的商品要拒绝，用 zod 校验。"),
      script: [
        read("package.json"),
        read("src/cart.js"),
        reply("The project does not have zod yet, so I'll add it first.", "项目里还没有 zod，我先把它装上。"),
        // Nobody answers, so this never runs.
        tool("bash", {
          command: "npm install zod",
          description: say("Install zod", "安装 zod"),
          sandbox_permissions: "danger-full-access",
          justification: say("npm writes to its cache, outside the project.", "npm 需要写入项目之外的缓存目录。"),
        }),
      ],
    },
  };
}

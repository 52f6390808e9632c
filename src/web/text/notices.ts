// Translates the bridge's notices and turn errors, which arrive in English, into Chinese. It is apart from the other
// texts because the service worker needs only these.
import type { FailureCause } from "../../protocol/failures.ts";
import type { Notice } from "../../protocol/objects.ts";
import { PAIRING_BODY, PAIRING_TITLE } from "../../protocol/pairing_notice.ts";

export type Language = "en" | "zh";

const HEADINGS: Record<Notice["category"], string> = {
  "turn.completed": "已完成",
  "goal.completed": "目标已完成",
  "session.error": "出错了",
  "approval.required": "需要批准",
  "question.asked": "有问题待回答",
};

const SENTENCES: Record<FailureCause | "The turn is complete." | "DSH has a question.", string> = {
  "The API key is missing or was refused.": "API 密钥缺失或被拒绝。",
  "The account at the model's provider has no quota left.": "模型服务的账户余额或额度已用完。",
  "The provider's rate limit was reached.": "请求过于频繁，已被模型服务限流。",
  "The model's provider had a server error.": "模型服务的服务器出错。",
  "The connection to the model's provider broke.": "与模型服务的连接中断。",
  "The conversation is too long for the model.": "对话太长，超出了模型的上下文。",
  "The reply reached the model's output limit.": "回复达到了模型的输出上限。",
  "DSH stopped during this turn.": "DSH 在本轮中途停止了。",
  "DSH stopped while background work was running.": "DSH 在后台工作运行期间停止了。",
  "DSH aborted this turn.": "DSH 中止了本轮。",
  "DSH blocked this turn.": "DSH 阻止了本轮。",
  "The turn is complete.": "本轮已完成。",
  "DSH has a question.": "DSH 有一个问题。",
};

/** DSH's words for the usual reason why a goal is blocked. */
const ROUND_LIMIT = /^Goal reached its configured limit of (\d+) rounds\.$/;

/** Translates the bridge's own sentence at the start of a text. What follows is the model provider's, and stays. */
export function translated(text: string, language: Language): string {
  const [, rounds] = language === "zh" && ROUND_LIMIT.exec(text) || [];
  if (rounds) return `目标已用完 ${rounds} 轮的上限。`;
  const [english, chinese] = Object.entries(SENTENCES).find(([english]) => text.startsWith(english)) ?? [];
  return language === "zh" && english ? chinese + text.slice(english.length) : text;
}

/** The bridge's title is in English, and may end in a colon and the session's name. */
export function translatedNotice(
  { title, body, category }: Pick<Notice, "title" | "body" | "category">,
  language: Language,
) {
  // A pairing has the category of an error, and so has a goal that is blocked.
  if (language === "zh" && title === PAIRING_TITLE) {
    const name = body.slice(`${PAIRING_BODY}: `.length);
    return { title: "新设备已配对", body: `有新设备与这台电脑配对${name ? `：${name}` : "。"}` };
  }
  const heading = language === "zh" && (title.startsWith("Goal blocked") ? "目标受阻" : HEADINGS[category]);
  if (!heading) return { title, body };
  return {
    title: title.replace(/^[^:]*(: )?/, (_, colon) => colon ? `${heading}：` : heading),
    body: translated(body, language),
  };
}

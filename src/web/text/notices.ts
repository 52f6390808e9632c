// Apart from the other texts, because the service worker needs only these.
export type Language = "en" | "zh";

const CHINESE: Record<string, string> = {
  "turn.completed": "已完成",
  "session.error": "出错了",
  "approval.required": "需要批准",
  "question.asked": "有问题待回答",
};

/** The bridge's title is in English, and may end in a colon and the session's name. */
export function noticeTitle({ title, category }: { title: string; category: string }, language: Language): string {
  const heading = language === "zh" && CHINESE[category];
  return heading ? title.replace(/^[^:]*(: )?/, (_, colon) => colon ? `${heading}：` : heading) : title;
}

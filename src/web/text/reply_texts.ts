// The words for the footnotes of a reply, and for images that cannot be attached as they are.
import { language } from "./text.ts";

const EN = {
  footnote: (number: number) => `Footnote ${number}`,
  backToMark: (number: number) => `Back to the text of footnote ${number}`,
  sliced: (parts: number) => `cut into ${parts} overlapping parts, so that it stays readable.`,
  shrunk: (percent: number) =>
    `shrunk to ${percent}% of its size, so small text may be unreadable. Crop it to send more detail.`,
  partial: (percent: number) => `only the first ${percent}% fits in this message. Crop it to send the rest.`,
};

const ZH: typeof EN = {
  footnote: (number) => `脚注 ${number}`,
  backToMark: (number) => `返回脚注 ${number} 的正文`,
  sliced: (parts) => `已切成相互重叠的 ${parts} 张，以便看清内容。`,
  shrunk: (percent) => `已缩小到原图的 ${percent}%，小字可能看不清。如需细节，请裁剪后再发。`,
  partial: (percent) => `这条消息只放得下前 ${percent}%。其余部分请裁剪后另发。`,
};

export function replyTexts(): typeof EN {
  return language.peek() === "zh" ? ZH : EN;
}

// The choice of the app's language, in the settings and on the pairing screen.
import { closeSheet } from "../state/route.ts";
import type { Language } from "../text/notices.ts";
import { language, setLanguage, t } from "../text/text.ts";

export function LanguageChoice() {
  function choose(chosen: Language) {
    closeSheet();
    setLanguage(chosen);
  }
  return (
    <label class="item">
      <span class="grow">{t.language}</span>
      <select value={language.value} onChange={({ currentTarget }) => choose(currentTarget.value as Language)}>
        <option value="en" lang="en">English</option>
        <option value="zh" lang="zh-CN">简体中文</option>
      </select>
    </label>
  );
}

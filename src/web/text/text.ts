// Chooses the app's language, and gives the texts (`t`) and time formats for it.
import { effect, signal } from "@preact/signals";
import { set } from "idb-keyval";
import { readLocal, writeLocal } from "../state/storage.ts";
import { EN } from "./en.ts";
import type { Language } from "./notices.ts";
import { ZH } from "./zh.ts";

const preferred = readLocal("language") ?? navigator.languages.find((tag) => /^(en|zh)/.test(tag));

/** The app is drawn anew when this changes, so the values below need not be signals. */
export const language = signal<Language>(preferred?.startsWith("zh") ? "zh" : "en");
export let t = EN;
export let locale = "en";

effect(() => {
  [t, locale] = language.value === "zh" ? [ZH, "zh-CN"] : [EN, "en"];
  document.documentElement.lang = locale;
  // The service worker cannot read localStorage, so it gets a copy in IndexedDB. If that is blocked, `set` can throw
  // synchronously, so it is called inside a promise.
  Promise.resolve(language.value).then((chosen) => set("language", chosen)).catch(() => {});
});

export function setLanguage(chosen: Language): void {
  writeLocal("language", chosen);
  language.value = chosen;
}

/** The first screen needs this. Loading the data of `Intl.DateTimeFormat` would be a sixth of a slow phone's start. */
export function timeOf(ts: number): string {
  const date = new Date(ts);
  if (date.toDateString() !== new Date().toDateString()) return t.date(date.getMonth() + 1, date.getDate());
  return t.time(date.getHours(), String(date.getMinutes()).padStart(2, "0"));
}

export function sizeOf(bytes: number): string {
  const [size, unit] = bytes < 1024
    ? [bytes, "B"]
    : bytes < 1024 ** 2
    ? [bytes / 1024, "KB"]
    : [bytes / 1024 ** 2, "MB"];
  return `${size.toLocaleString(locale, { maximumFractionDigits: size < 10 ? 1 : 0 })} ${unit}`;
}

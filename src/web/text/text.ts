import { set } from "idb-keyval";
import { EN } from "./en.ts";
import type { Language } from "./notices.ts";
import { ZH } from "./zh.ts";

const preferred = localStorage.getItem("language") ?? navigator.languages.find((tag) => /^(en|zh)/.test(tag));

export const language: Language = preferred?.startsWith("zh") ? "zh" : "en";
export const locale = document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
export const t = language === "zh" ? ZH : EN;

// For the service worker.
set("language", language).catch(() => {});

export function setLanguage(chosen: string): void {
  localStorage.setItem("language", chosen);
  location.reload();
}

export function timeOf(ts: number): string {
  const isToday = new Date(ts).toDateString() === new Date().toDateString();
  return (isToday ? TIME : DATE).format(ts);
}

const TIME = new Intl.DateTimeFormat(locale, { timeStyle: "short" });
const DATE = new Intl.DateTimeFormat(locale, { month: "short", day: "numeric" });

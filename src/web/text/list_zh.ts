// The Simplified Chinese texts for the list of sessions, its search and archive, and for starting, forking and
// exporting a session.
import type { LIST_EN } from "./list_en.ts";

export const LIST_ZH: typeof LIST_EN = {
  list: {
    needs: { waiting: "待处理", working: "运行中", failed: "出错", unseen: "未读" },
    finished: "已完成",
    markSeen: "全部标为已读",
  },

  hits: {
    title: "对话内容",
    start: "开始搜索",
    searched: (count, all) => `已搜索 ${count} / ${all} 个会话`,
    goOn: "继续",
    none: "没有匹配的消息。",
    tooMany: "不再显示更多结果。请添加关键词以缩小范围。",
    unreadable: (count) => `有 ${count} 个会话 DSH 无法读取。`,
  },

  archiveList: {
    title: "已归档的会话",
    empty: "没有已归档的会话。",
    restore: "恢复",
    cannotRestore: "当前版本的 DSH 无法恢复会话，但仍可查看和导出。",
  },

  fork: {
    title: "从某一轮分叉",
    about: "新会话将包含截至所选一轮结束时的对话。文件不会回退。",
    none: "还没有已结束的轮次。",
  },

  export: {
    title: "导出",
    markdown: ["Markdown", "对话内容，便于阅读"],
    zip: ["ZIP", "DSH 的完整记录"],
  },

  start: {
    options: "选项",
    preset: "预设",
    usual: "默认",
    presets: {},
    notSet: (cause) => `有选项未能设置，因此没有打开会话。${cause}`,
    folderGone: "文件夹已不存在",
    typeFolder: "输入路径或新文件夹名",
    showHidden: "显示隐藏文件夹",
    noFolder: (path) => `${path} 不存在，或无法读取。`,
    makeFolder: (name) => `新建文件夹“${name}”`,
  },
};

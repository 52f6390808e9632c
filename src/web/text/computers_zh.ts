// The Simplified Chinese texts for several computers, for what the phone stores, and for installing and sharing.
import type { COMPUTERS_EN } from "./computers_en.ts";

export const COMPUTERS_ZH: typeof COMPUTERS_EN = {
  computers: {
    title: "电脑",
    all: "全部",
    add: "添加电脑",
    addIntro: "在另一台电脑上运行 `bridge pair --qr --web`，然后在这里扫描二维码或粘贴链接。",
    trust: (host) => `此应用来自 ${host}。你添加的所有电脑的密钥都托付给了它：谁控制了它，谁就能在那些电脑上运行命令。`,
    wholeApp: "适用于所有电脑",
    remove: "移除这台电脑",
    removeNote: (name) => `解除此设备与 ${name} 的配对？它的草稿也会被删除。`,
    gone: "此页面属于一台未与本应用配对的电脑。",
    state: {
      online: "已连接",
      waiting: (count) => `${count} 项待处理`,
      unreachable: "连不上",
      hostDown: "DSH 未运行",
      notPaired: "未配对",
      outdated: "需要更新",
    },
  },
  age: {
    asOf: (age) => `上次更新：${age}。`,
    seen: (age) => `${age}在线`,
    moments: "刚刚",
    minutes: (count) => `${count} 分钟前`,
    hours: (count) => `${count} 小时前`,
    days: (count) => `${count} 天前`,
  },
  copies: {
    title: "离线阅读",
    on: "开启",
    off: "关闭",
    about: "会话列表和最近读过的对话会保存在这部手机上，应用打开即可显示。关闭后会删除它们。",
    none: "这部手机上没有保存此对话。连上电脑后会自动加载。",
    unconfirmed: "它可能已不在等待。电脑确认后才能回答。",
  },
  notYourDevice: "如果不是你的设备，请在电脑上用 `bridge devices revoke` 撤销它。",
  newVersion: "应用的新版本已就绪。",
  signIn: "登录",
  install: {
    button: "安装应用",
    ios:
      "在 iPhone 或 iPad 上，应用必须位于主屏幕才能接收通知。请点按“共享”，再点“添加到主屏幕”，然后从主屏幕打开，用新的配对码配对。",
    other: "如需安装应用，请在浏览器菜单中选择“安装”或“添加到主屏幕”。",
  },
  shared: {
    title: "收到的分享",
    pickSession: "打开一个会话来添加它",
    add: "添加",
    notKept: "分享的内容太大",
    limits: "最多四个文件（共 64 MB）和 262,144 个字符，且手机须有足够空间。",
  },
};

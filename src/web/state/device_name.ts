// The name under which this browser is listed in `bridge devices`, such as "Safari on iPhone".

/** Whether it runs from the Home Screen, and not in a tab of the browser. */
export function isInstalled(): boolean {
  return matchMedia("(display-mode: standalone)").matches;
}

export function deviceName(): string {
  const first = (names: Record<string, RegExp>) =>
    Object.entries(names).find(([, it]) => it.test(navigator.userAgent))?.[0];
  const browser = first({ Edge: /Edg/, Firefox: /Firefox|FxiOS/, Chrome: /Chrome|CriOS/, Safari: /Safari/ });
  const system = first({
    iPhone: /iPhone/,
    iPad: /iPad/,
    Android: /Android/,
    Mac: /Mac/,
    Windows: /Win/,
    Linux: /Linux/,
  });
  return [!isInstalled() && browser || "Web app", system].filter(Boolean).join(" on ");
}

// The name under which this browser is listed in `bridge devices`, such as "Safari on iPhone".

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
  const isInstalled = matchMedia("(display-mode: standalone)").matches;
  return [!isInstalled && browser || "Web app", system].filter(Boolean).join(" on ");
}

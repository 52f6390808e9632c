// Our extension: the messages with which an action is refused because the audit cannot record it. The web app translates
// them by their text.

export const AUDIT_REFUSALS = {
  disk: "The bridge cannot write its audit to the computer's disk, so it has not done this",
  share: "This device has allowed as much as the audit can hold for seven days",
} as const;

export type AuditRefusal = typeof AUDIT_REFUSALS[keyof typeof AUDIT_REFUSALS];

export function isAuditRefusal(message: string | undefined): message is AuditRefusal {
  return Object.values(AUDIT_REFUSALS).some((refusal) => refusal === message);
}

// For a field whose results appear as the person types, where a phone's keyboard covers them.

export function closeKeyboardOnEnter({ key, isComposing, currentTarget }: KeyboardEvent): void {
  if (key === "Enter" && !isComposing) (currentTarget as HTMLElement).blur();
}

/** Has the browser download it. */
export function save(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A browser may forbid storage. */
export function unlessForbidden<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

const UNITS = ["B", "kB", "MB", "GB", "TB", "PB"];

export function bytes(count: number): string {
  const power = count < 999.5 ? 0 : Math.min(UNITS.length - 1, Math.floor(Math.log10(count * 1.0005) / 3));
  return `${power === 0 ? Math.round(count) : Number((count / 1000 ** power).toPrecision(3))} ${UNITS[power]}`;
}

export function grouped(count: number): string {
  return count.toLocaleString("en");
}

/** As in "1 shard" and "2,000 shards". */
export function counted(count: number, thing: string, things = `${thing}s`): string {
  return `${grouped(count)} ${count === 1 ? thing : things}`;
}

/** It is 100 only for the whole, and 0 only for nothing. */
export function percent(share: number): string {
  if (share > 0 && share < 0.001) return "under 0.1%";
  const places = share < 0.1 || share > 0.99 ? 10 : 1;
  return `${Math.floor(share * 100 * places + 1e-9) / places}%`;
}

export function sentence(phrase: string): string {
  return `${phrase.charAt(0).toUpperCase()}${phrase.slice(1)}.`;
}

export function lastPart(address: string): string {
  return address.startsWith("pipe:") ? address : (address.replace(/\/+$/, "").split("/").at(-1) ?? address);
}

/** A word as a shell takes it. */
export function quoted(word: string): string {
  return /^[\w.,/:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The sources for a command, unless they are too many to show. */
export function sourcesFor(sources: string[]): string {
  return sources.length > 3 ? "SOURCES" : sources.map(quoted).join(" ");
}

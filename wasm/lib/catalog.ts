// The entries of a shard so far, kept packed.

import type { Entry } from "./sample.js";
import { narrowed, type Packed, unpackEntries } from "./unpack.js";

interface Page {
  readonly packed: Packed;
  readonly first: number;
  readonly offset: number;
}

export class Catalog {
  length = 0;
  readonly #pages: Page[] = [];
  #unpacked: { page: Page; entries: Entry[] } | undefined;

  /** Returns the entries that it has added. */
  add(packed: Packed): Entry[] {
    const entries = unpackEntries(packed);
    const page = { packed: narrowed(packed), first: this.length, offset: entries[0]?.offset ?? 0 };
    this.#pages.push(page);
    this.#unpacked = { page, entries };
    this.length += entries.length;
    return entries;
  }

  slice(first: number, end: number): Entry[] {
    let found: Entry[] = [];
    for (let at = this.#lastPage((page) => page.first <= first); ; at++) {
      const page = this.#pages[at];
      if (!page || page.first >= end) return found;
      found = found.concat(this.#entries(page).slice(Math.max(0, first - page.first), end - page.first));
    }
  }

  /** The last entry that begins at the offset or before it. */
  before(offset: number): Entry | undefined {
    const page = this.#pages[this.#lastPage((page) => page.offset <= offset)];
    return page && this.#entries(page).findLast((entry) => entry.offset <= offset);
  }

  #lastPage(isEarly: (page: Page) => boolean): number {
    return Math.max(0, firstWhere(this.#pages.length, (at) => !isEarly(this.#pages[at] as Page)) - 1);
  }

  #entries(page: Page): Entry[] {
    if (this.#unpacked?.page !== page)
      this.#unpacked = { page, entries: unpackEntries(page.packed, { index: page.first, offset: page.offset }) };
    return this.#unpacked.entries;
  }
}

/** The first number below `end` for which a test holds that then holds for all later ones, or `end`. */
export function firstWhere(end: number, holds: (number: number) => boolean): number {
  let [low, high] = [0, end];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

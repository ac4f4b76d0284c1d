// The samples that the page scrolls through, by position.

import { firstWhere } from "../../lib/catalog.js";
import type { Entry } from "../../lib/index.js";
import type { Progress, Spot } from "../protocol.js";
import { type Library, type Scope, scannedShare } from "./library.js";

/** Where nothing tells how much is left, there is always this much more to scroll to. */
const BLIND_GUESS = 100;

export interface Located extends Spot {
  /** None if only the manifest has it. */
  entry: Entry | undefined;
}

export interface Listing {
  /** How many samples are certain, and how many there may be in the end. */
  extent(): { known: number; guess: number; isExact: boolean };
  progress(): Progress;
  /** Does a little of the work that is left, and returns whether there is more. */
  advance(signal: AbortSignal): Promise<boolean>;
  /** It may give fewer, and gives none only past the end. */
  slice(first: number, end: number, signal: AbortSignal): Promise<Located[]>;
  /** The position of that sample, or else of the first after it. */
  positionOf(spot: Spot, signal: AbortSignal): Promise<number>;
  rest(): void;
}

/** All samples of some shards. */
export class Stored implements Listing {
  readonly #ends: number[] = [];
  #unscanned: number;

  constructor(
    private readonly library: Library,
    private readonly scope: Scope,
  ) {
    this.#unscanned = scope.first;
  }

  extent(): { known: number; guess: number; isExact: boolean } {
    const ends = this.#knownEnds();
    const [counted, open] = [ends.at(-1) ?? 0, this.scope.first + ends.length];
    if (open === this.scope.end) return { known: counted, guess: counted, isExact: true };
    const shard = this.library.seen(open);
    const [listed, share] = shard ? [shard.listed, scannedShare(shard)] : [0, 0];
    const guess = share > 0 && listed > 0 ? Math.ceil(listed / share) : listed + BLIND_GUESS;
    return { known: counted + listed, guess: counted + guess, isExact: false };
  }

  progress(): Progress {
    return this.library.progress(this.scope);
  }

  async advance(): Promise<boolean> {
    while (this.#unscanned < this.scope.end && this.library.seen(this.#unscanned)?.count !== undefined)
      this.#unscanned++;
    if (this.#unscanned === this.scope.end) return false;
    await this.library.use(this.#unscanned).scanMore();
    return true;
  }

  async slice(first: number, end: number, signal: AbortSignal): Promise<Located[]> {
    const found: Located[] = [];
    while (first + found.length < end) {
      const [ends, position] = [this.#knownEnds(), first + found.length];
      const place = firstWhere(ends.length, (at) => position < (ends[at] as number));
      const [shard, start, stop] = [this.scope.first + place, ends[place - 1] ?? 0, ends[place]];
      if (shard === this.scope.end) break;
      const [from, to] = [position - start, Math.min(end, stop ?? end) - start];
      const entries = await this.library.use(shard).entries(from, to, signal);
      const count = stop === undefined ? entries.length : to - from;
      for (let at = 0; at < count; at++) found.push({ shard, index: from + at, entry: entries[at] });
    }
    return found;
  }

  async positionOf({ shard, index }: Spot, signal: AbortSignal): Promise<number> {
    const place = Math.min(shard, this.scope.end) - this.scope.first;
    while (this.#knownEnds().length < place && (await this.advance())) signal.throwIfAborted();
    return place < 0 ? 0 : (this.#ends[place - 1] ?? 0) + index;
  }

  /** The same without scanning, so there is none until the shards before it are counted. */
  knownPositionOf({ shard, index }: Spot): number | undefined {
    const place = shard - this.scope.first;
    const before = place === 0 ? 0 : this.#knownEnds()[place - 1];
    return before === undefined ? undefined : before + index;
  }

  rest(): void {}

  /** The position after each shard, up to the first whose count is not known. */
  #knownEnds(): number[] {
    const { first, end } = this.scope;
    const isAlone = end - first === 1;
    // Alone, a shard shows what it holds. Among others it keeps the manifest's numbers.
    if (isAlone) this.#ends.length = 0;
    for (let shard = first + this.#ends.length; shard < end; shard++) {
      const [recorded, found] = [this.library.dataset.counts?.[shard], this.library.seen(shard)?.count];
      const count = isAlone ? (found ?? recorded) : (recorded ?? found);
      if (count === undefined) break;
      this.#ends.push((this.#ends.at(-1) ?? 0) + count);
    }
    return this.#ends;
  }
}

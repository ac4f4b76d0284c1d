// The samples that match a query, found as they are needed.

import { firstWhere } from "../../lib/catalog.js";
import type { Entry, Payloads, Shard, Wanted } from "../../lib/index.js";
import type { Progress, Query, Spot } from "../protocol.js";
import { unescaped } from "./json.js";
import { isTextual, kindOf, textOf } from "./kinds.js";
import { type Library, type Scope, scannedShare } from "./library.js";
import type { Listing, Located } from "./listing.js";
import { breathe } from "./pace.js";

const MOST_AT_ONCE = 400;
const MOST_BYTES_AT_ONCE = 4 << 20;
/** Of one field. */
const MOST_SEARCHED = 16 << 20;

export class Search implements Listing {
  /** Shards and indexes in turn. */
  readonly #matches: number[] = [];
  readonly #needle: RegExp;
  #next: Spot;
  #searched = 0;
  #payloads: Payloads | undefined;
  #step: Promise<void> | undefined;

  constructor(
    private readonly library: Library,
    private readonly scope: Scope,
    private readonly query: Query,
  ) {
    this.#next = { shard: scope.first, index: 0 };
    const words = folded(query.text).trim().split(/\s+/);
    this.#needle = new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("\\s+"));
  }

  get count(): number {
    return this.#matches.length / 2;
  }

  get #isDone(): boolean {
    return this.#next.shard === this.scope.end;
  }

  extent(): { known: number; guess: number; isExact: boolean } {
    return { known: this.count, guess: this.count + Number(!this.#isDone), isExact: this.#isDone };
  }

  progress(): Progress {
    const [shardsDone, shards] = [this.#next.shard - this.scope.first, this.scope.end - this.scope.first];
    const open = this.#isDone ? undefined : this.library.seen(this.#next.shard);
    const share = open?.listed ? scannedShare(open) * Math.min(1, this.#next.index / open.listed) : 0;
    return { samples: this.#searched, shardsDone, shards, fraction: (shardsDone + share) / shards };
  }

  async advance(signal: AbortSignal): Promise<boolean> {
    signal.throwIfAborted();
    if (this.#isDone) return false;
    this.#step ??= this.#searchMore().finally(() => (this.#step = undefined));
    await this.#step;
    await breathe();
    return true;
  }

  async slice(first: number, end: number, signal: AbortSignal): Promise<Located[]> {
    // What has been found does not wait for further matches.
    while (this.count <= first && (await this.advance(signal)));
    const found: Located[] = [];
    for (let position = first; position < Math.min(end, this.count); position++) {
      const { shard, index } = this.#spot(position);
      found.push({ shard, index, entry: (await this.library.use(shard).entries(index, index + 1, signal))[0] });
    }
    return found;
  }

  async positionOf(spot: Spot, signal: AbortSignal): Promise<number> {
    while (!isBefore(spot, this.#next) && (await this.advance(signal)));
    return firstWhere(this.count, (position) => !isBefore(this.#spot(position), spot));
  }

  rest(): void {
    this.#payloads?.close();
  }

  #spot(position: number): Spot {
    return { shard: this.#matches[2 * position] as number, index: this.#matches[2 * position + 1] as number };
  }

  async #searchMore(): Promise<void> {
    const { index } = this.#next;
    const shard = this.library.use(this.#next.shard);
    if (shard.listed <= index && (await shard.scanMore())) return;
    const entries = await shard.entries(index, Math.min(shard.listed, index + MOST_AT_ONCE));
    if (entries.length === 0) {
      this.rest();
      [this.#next, this.#payloads] = [{ shard: shard.number + 1, index: 0 }, undefined];
      return;
    }
    const { matches, looked } = await this.#match(shard, entries);
    for (const match of matches) this.#matches.push(shard.number, match.index);
    this.#searched += looked;
    this.#next = { shard: shard.number, index: index + looked };
  }

  /** It looks at fewer entries if their texts are large. */
  async #match(shard: Shard, entries: Entry[]): Promise<{ matches: Entry[]; looked: number }> {
    const [found, wanted] = [new Set<Entry>(), [] as Wanted[]];
    let [looked, bytes] = [0, 0];
    for (const entry of entries) {
      if (bytes > MOST_BYTES_AT_ONCE) break;
      looked++;
      if (!this.#passes(entry)) continue;
      if (this.#holds(entry.key) || (entry.label && this.#holds(this.library.shown(entry.label)))) {
        found.add(entry);
        continue;
      }
      for (const field of entry.fields.filter(({ name }) => isTextual(name))) {
        wanted.push({ entry, field, length: MOST_SEARCHED });
        bytes += field.size;
      }
    }
    this.#payloads ??= shard.newPayloads();
    const payloads = await this.#payloads.read(wanted);
    wanted.forEach(({ entry, field }, at) => {
      const text = textOf(field.name, payloads[at] as Uint8Array) ?? "";
      const hasEscapes = kindOf(field.name) === "json" && text.includes("\\");
      if (this.#holds(text) || (hasEscapes && this.#holds(unescaped(text)))) found.add(entry);
    });
    return { matches: entries.filter((entry) => found.has(entry)), looked };
  }

  #passes({ fields, label }: Entry): boolean {
    const [isLacking, name] = [this.query.field.startsWith("!"), this.query.field.replace(/^!/, "")];
    const hasField = !this.query.field || fields.some((field) => field.name === name) !== isLacking;
    return hasField && (!this.query.label || label === this.query.label);
  }

  #holds(text: string): boolean {
    return this.#needle.test(folded(text));
  }
}

/** An accent may be a character of its own. */
function folded(text: string): string {
  return text.toLowerCase().normalize();
}

export function isBefore(one: Spot, other: Spot): boolean {
  return one.shard === other.shard ? one.index < other.index : one.shard < other.shard;
}

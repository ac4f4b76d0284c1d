// The shards that have been looked at: what they held, and which of them stay in memory.

import { core } from "../../lib/core.js";
import type { Dataset, Finding, Shard } from "../../lib/index.js";
import type { PlacedFinding, Progress } from "../protocol.js";
import { Tally } from "./tally.js";

/** Each may hold two of the six connections that a browser allows. */
const MOST_ACTIVE = 2;
const MOST_ENTRIES = 500_000;
const MOST_COMPARED = 5000;

/** The shards from `first` up to `end`. */
export interface Scope {
  first: number;
  end: number;
}

export class Library {
  readonly total = new Tally();
  readonly classes: string[];
  #sharedFolder: string | undefined;
  readonly #seen = new Map<number, { shard: Shard; tally: Tally }>();
  /** Those that hold entries, the last used last. */
  #recent: Shard[] = [];

  constructor(
    readonly dataset: Dataset,
    private readonly onChange: () => void,
  ) {
    try {
      this.classes = dataset.classes;
    } catch {
      // The manifests disagree, so only the numbers can be shown.
      this.classes = [];
    }
  }

  scope(shard: number | undefined): Scope {
    if (shard === undefined) return { first: 0, end: this.dataset.shardCount };
    this.dataset.url(shard);
    return { first: shard, end: shard + 1 };
  }

  /** A shard that is about to be read. */
  use(number: number): Shard {
    const shard = this.dataset.shard(number);
    if (!this.#seen.has(number)) {
      const tally = new Tally();
      this.#seen.set(number, { shard, tally });
      shard.onEntries = (entries) => {
        for (const entry of entries) for (const sum of [tally, this.total]) sum.add(entry);
        this.onChange();
      };
    }
    if (this.#recent.at(-1) !== shard) this.#makeRoomFor(shard);
    return shard;
  }

  seen(number: number): Shard | undefined {
    return this.#seen.get(number)?.shard;
  }

  tally(shard: number | undefined): Tally {
    return shard === undefined ? this.total : (this.#seen.get(shard)?.tally ?? new Tally());
  }

  name(shard: number): string {
    return printable(core.redact(this.dataset.url(shard)));
  }

  /** Without the folders that all shards share. A command stays whole. */
  shortName(shard: number): string {
    if (this.#sharedFolder === undefined) {
      let shared = this.name(0).replace(/^pipe:.*|[^/]*$/, "");
      const stride = Math.ceil(this.dataset.shardCount / MOST_COMPARED);
      for (let other = this.dataset.shardCount - 1; other > 0; other -= stride) {
        while (!this.name(other).startsWith(shared)) shared = shared.replace(/[^/]*\/$/, "");
      }
      this.#sharedFolder = shared;
    }
    return this.name(shard).startsWith(this.#sharedFolder)
      ? this.name(shard).slice(this.#sharedFolder.length)
      : this.name(shard);
  }

  hasGaps({ first, end }: Scope): boolean {
    return [...this.#seen].some(([number, { shard }]) => first <= number && number < end && shard.hasGaps);
  }

  /** A label with its class's name, if the manifest has one. */
  shown(label: string): string {
    return printable((/^\d+$/.test(label) && this.classes[Number(label)]) || label);
  }

  progress({ first, end }: Scope): Progress {
    const progress = { samples: 0, shardsDone: 0, shards: end - first, fraction: 0 };
    for (const [number, { shard, tally }] of this.#seen) {
      if (number < first || number >= end) continue;
      progress.samples += tally.samples;
      progress.shardsDone += Number(shard.count !== undefined);
      progress.fraction += scannedShare(shard) / progress.shards;
    }
    return progress;
  }

  findings(): PlacedFinding[] {
    const shards = [...this.#seen.values()].map(({ shard }) => shard).sort((one, other) => one.number - other.number);
    const numbers = shards.map(({ number }) => number);
    // A key that two shards share is a finding of the later one, whichever was scanned last.
    const own = shards.flatMap(({ findings, number }) =>
      findings.map((found) => ({ ...found, shardNumber: found.kind.startsWith("key_re") ? undefined : number })),
    );
    return this.placed([...own, ...this.dataset.findings], numbers);
  }

  /** With the number of the shard that each names, if that is among these. */
  placed(findings: (Finding & { shardNumber?: number })[], shards: number[]): PlacedFinding[] {
    if (findings.length === 0) return [];
    const numbers = new Map(shards.map((number) => [core.redact(this.dataset.url(number)), number]));
    return findings.map((found) => ({ ...found, shardNumber: found.shardNumber ?? numbers.get(found.shard ?? "") }));
  }

  #makeRoomFor(shard: Shard): void {
    this.#recent = [...this.#recent.filter((other) => other !== shard), shard];
    this.#recent.at(-MOST_ACTIVE - 1)?.rest();
    let entries = this.#recent.reduce((sum, { listed }) => sum + listed + 100, 0);
    while (entries > MOST_ENTRIES && this.#recent.length > MOST_ACTIVE) {
      const oldest = this.#recent.shift() as Shard;
      entries -= oldest.listed + 100;
      oldest.forget();
    }
  }
}

export function scannedShare({ count, size, scannedBytes }: Shard): number {
  return count !== undefined ? 1 : size ? Math.min(scannedBytes / size, 0.999) : 0;
}

/** With escapes for what would be invisible, or would turn the writing round. */
export function printable(text: string, hex?: string): string {
  if (hex) return core.printable(Uint8Array.from(hex.match(/../g) ?? [], (byte) => Number.parseInt(byte, 16)));
  return /^[ -~]*$/.test(text) ? text : core.printable(new TextEncoder().encode(text));
}

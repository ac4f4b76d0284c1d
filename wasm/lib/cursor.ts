// Samples of a shard whose payloads cannot be read by range. Going forward reads on. Going back past what
// is kept starts the shard again, unless it has seek points.

import type { Sample } from "./sample.js";

const MOST_BYTES = 64 << 20;
/** What a sample's objects take. */
const OVERHEAD = 800;
/** Seeking is quicker than passing so many samples. */
const FAR = 200;

export class Cursor {
  #samples: AsyncGenerator<Sample> | undefined;
  #next = 0;
  readonly #kept = new Map<number, Sample>();
  #size = 0;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly start: (first: number) => AsyncGenerator<Sample>,
    private readonly canSeek: () => boolean,
  ) {}

  /** There is none if readers leave it out. */
  async get(index: number, signal?: AbortSignal): Promise<Sample | undefined> {
    const kept = this.#kept.get(index);
    if (kept) return kept;
    const sought = this.#turn.then(() => this.#seek(index, signal));
    this.#turn = sought.catch(() => this.#next === Infinity && this.close());
    return sought;
  }

  close(): void {
    void this.#samples?.return(undefined);
    [this.#samples, this.#next, this.#size] = [undefined, 0, 0];
    this.#kept.clear();
  }

  async #seek(index: number, signal?: AbortSignal): Promise<Sample | undefined> {
    signal?.throwIfAborted();
    if (this.#kept.has(index)) return this.#kept.get(index);
    if (index < this.#next || (index > this.#next + FAR && this.canSeek())) this.close();
    // A little earlier, for someone who scrolls back.
    const samples = this.#samples ?? this.start(this.canSeek() ? index - (index % FAR) : 0);
    this.#samples = samples;
    while (this.#next <= index) {
      signal?.throwIfAborted();
      // It stays so if the samples end or fail.
      this.#next = Infinity;
      const { value, done } = await samples.next();
      if (this.#samples !== samples) return this.#seek(index, signal);
      if (done) break;
      this.#keep(value);
      this.#next = value.indexInShard + 1;
    }
    return this.#kept.get(index);
  }

  #keep(sample: Sample): void {
    this.#size += sizeOf(sample);
    // Down to three quarters at once: a map is slow to find its first entry after many deletions.
    if (this.#size > MOST_BYTES) {
      for (const [index, oldest] of this.#kept) {
        if (this.#size < MOST_BYTES * 0.75) break;
        this.#size -= sizeOf(oldest);
        this.#kept.delete(index);
      }
    }
    this.#kept.set(sample.indexInShard, sample);
  }
}

function sizeOf(sample: Sample): number {
  let size = OVERHEAD;
  for (const bytes of sample.fields.values()) size += bytes.length;
  return size;
}

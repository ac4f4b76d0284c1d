// Serves a survey of the core's, leaving out the payloads that it has no use for.

import type { core } from "./core.js";
import { type Bytes, CHUNK, inOnePiece, Reading, readFailure, type Source } from "./source.js";
import { wrapped } from "./storage.js";

/** Enough for a few small members and the next header. */
const SHORTEST_READ = 16 << 10;
const LONGEST_READ = 2 * CHUNK;
/** Reading so many bytes costs about as much as another request. */
export const SHORTEST_SKIP = 256 << 10;

/** The shard is at fault and not the way to it, so trying again would not help. */
const FINAL_KINDS = ["not_found", "command_failed", "unsupported"];

export class Scanner {
  #open: { reading: Reading; offset: number; end: number } | undefined;
  #length = SHORTEST_READ;
  hasSkipped = false;

  constructor(
    readonly scan: core.Scan,
    private readonly source: Source,
    private readonly address: string,
    private readonly readsAll = false,
  ) {
    if (source.isStream) scan.forbidRewind();
  }

  /**
   * Parses one more chunk, and returns whether it wants another. After a failure that may pass it
   * throws, and can be called again. One that reads all takes any failure for the shard's end.
   */
  async step(): Promise<boolean> {
    try {
      const chunk = await this.#nextChunk();
      if (chunk) this.scan.push(chunk);
      else this.scan.finish();
    } catch (thrown) {
      this.close();
      const error = readFailure(thrown, this.address);
      if (!this.readsAll && !FINAL_KINDS.includes(error.kind)) throw error;
      this.scan.fail(error.kind, error.problem, error.remedy);
    }
    const wantsMore = this.scan.advance();
    if (!wantsMore) this.close();
    return wantsMore;
  }

  close(): void {
    this.#open?.reading.close();
    this.#open = undefined;
  }

  async #nextChunk(): Promise<Bytes | undefined> {
    const { offset, skippable } = this.scan;
    if (this.#open?.offset === offset && offset < this.#open.end) return this.#continue();
    if (this.readsAll || !this.source.canSeek) return this.#begin(offset, Infinity);
    if (skippable < SHORTEST_SKIP) {
      this.#length = Math.min(2 * this.#length, LONGEST_READ);
      return this.#begin(offset, this.#length);
    }
    this.#length = SHORTEST_READ;
    const chunk = await this.#begin(offset + skippable, this.#length);
    // The shard may be cut inside the payload, and the error is to say where.
    const existing = chunk ? Infinity : this.source.size;
    if (existing === undefined) return this.#begin(offset, Infinity);
    this.hasSkipped = true;
    this.scan.skip(Math.min(skippable, existing - offset));
    return chunk;
  }

  #begin(offset: number, length: number): Promise<Bytes | undefined> {
    this.close();
    const source = Number.isFinite(length) && !this.source.blob ? atOnce(this.source) : this.source;
    this.#open = { reading: new Reading(source, offset, length), offset, end: offset + length };
    return this.#continue();
  }

  async #continue(): Promise<Bytes | undefined> {
    const open = this.#open;
    const chunk = await open?.reading.next();
    if (open && chunk) open.offset += chunk.length;
    return chunk;
  }
}

/**
 * A scan may pause for ever, and an answer that is half read would keep Node from ending. Each chunk also
 * becomes a page of the catalog, and the network's small chunks would make those cost more than their entries.
 */
function atOnce(source: Source): Source {
  return wrapped(source, async function* (...range) {
    const chunks: Bytes[] = [];
    try {
      for await (const chunk of source.read(...range)) chunks.push(chunk);
    } finally {
      // What came before a failure still holds samples.
      if (chunks.length > 0) yield inOnePiece(chunks);
    }
  });
}

// Fetches payloads whose places are known, with as few reads as their places allow.

import { core } from "./core.js";
import type { Cursor } from "./cursor.js";
import type { Entry, Field } from "./sample.js";
import { type Bytes, CHUNK, readAll, readFailure, type Source } from "./source.js";

const LARGEST_GAP = 32 << 10;
const LONGEST_RUN = 4 * CHUNK;

/** A payload, or its first `length` bytes. */
export interface Wanted {
  readonly entry: Entry;
  readonly field: Field;
  readonly length?: number;
}

interface Run {
  readonly start: number;
  end: number;
  bytes?: Promise<Bytes>;
}

export abstract class Payloads {
  /** Give them in stored order. */
  abstract read(wanted: readonly Wanted[], signal?: AbortSignal): Promise<Bytes[]>;

  /** One whole payload. That of a plain file is not even read. */
  abstract blob(entry: Entry, field: Field, type?: string, signal?: AbortSignal): Promise<Blob>;

  /** Lets go of what it holds of a compressed shard. */
  abstract close(): void;
}

/** @internal */
export class FilePayloads extends Payloads {
  constructor(
    private readonly address: string,
    private readonly source: Source,
    private readonly isCompressed: () => boolean,
    private readonly cursor: Cursor,
  ) {
    super();
  }

  async read(wanted: readonly Wanted[], signal?: AbortSignal): Promise<Bytes[]> {
    let run: Run | undefined;
    const reads = wanted.map(({ entry, field, length = Infinity }) => {
      const [start, size] = [this.#placeOf(field), Math.min(length, field.size)];
      if (start === undefined) return async () => (await this.#parsed(entry, field, signal)).subarray(0, size);
      if (!run || start < run.end || start > run.end + LARGEST_GAP || start + size > run.start + LONGEST_RUN) {
        run = { start, end: start };
      }
      const own = Object.assign(run, { end: start + size });
      return async () => {
        own.bytes ??= this.#range(own.start, own.end - own.start, signal);
        return (await own.bytes).subarray(start - own.start, start - own.start + size);
      };
    });
    return Promise.all(reads.map((read) => read()));
  }

  async blob(entry: Entry, field: Field, type = "", signal?: AbortSignal): Promise<Blob> {
    const start = this.#placeOf(field);
    if (this.source.blob && start !== undefined) return this.source.blob.slice(start, start + field.size, type);
    if (start === undefined) return new Blob([await this.#parsed(entry, field, signal)], { type });
    const parts: Blob[] = [];
    for (let done = 0; done < field.size; done += 4 * LONGEST_RUN) {
      parts.push(new Blob([await this.#range(start + done, Math.min(4 * LONGEST_RUN, field.size - done), signal)]));
    }
    return new Blob(parts, { type });
  }

  close(): void {
    this.cursor.close();
  }

  #placeOf(field: Field): number | undefined {
    return this.source.canSeek && !this.isCompressed() ? field.offset : undefined;
  }

  async #range(offset: number, length: number, signal?: AbortSignal): Promise<Bytes> {
    const bytes = await readAll(this.source, offset, length, signal).catch((error) => {
      signal?.throwIfAborted();
      throw readFailure(error, this.address);
    });
    return bytes.length === length ? bytes : this.#changed();
  }

  async #parsed(entry: Entry, field: Field, signal?: AbortSignal): Promise<Bytes> {
    const sample = await this.cursor.get(entry.index, signal);
    return (sample?.key === entry.key && sample.fields.get(field.name)) || this.#changed();
  }

  #changed(): never {
    throw core.failure("changed", "the shard is not what it was when it was listed", "Open it again", this.address);
  }
}

// What was read last is often wanted again at once: a scan passes the payloads that are then shown.

import type { Bytes, Source } from "./source.js";
import { wrapped } from "./storage.js";

const MOST_BYTES = 12 << 20;
const MOST_PIECES = 2000;

export class RecentBytes {
  #pieces: { source: Source; offset: number; bytes: Bytes }[] = [];
  #size = 0;

  /** The same source, which reads nothing that is still here. */
  remembering(source: Source): Source {
    return source.blob ? source : wrapped(source, (...range) => this.#read(source, ...range));
  }

  async *#read(source: Source, offset: number, length: number, signal?: AbortSignal): AsyncGenerator<Bytes> {
    const end = offset + length;
    let position = offset;
    while (position < end) {
      const piece = this.#pieces.findLast(
        (held) => held.source === source && held.offset <= position && position < held.offset + held.bytes.length,
      );
      if (!piece) break;
      const part = piece.bytes.subarray(position - piece.offset, end - piece.offset);
      position += part.length;
      yield part;
    }
    if (position === end) return;
    for await (const bytes of source.read(position, end - position, signal)) {
      this.#pieces.push({ source, offset: position, bytes });
      this.#size += bytes.length;
      while (this.#size > MOST_BYTES || this.#pieces.length > MOST_PIECES) {
        this.#size -= this.#pieces.shift()?.bytes.length ?? 0;
      }
      position += bytes.length;
      yield bytes;
    }
  }
}

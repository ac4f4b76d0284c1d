// Reads what `src/pack.rs` writes.

import type { core } from "./core.js";
import { type Batch, type Entry, type Field, type Layout, type Place, Sample } from "./sample.js";
import type { Bytes } from "./source.js";

/** Far smaller than the objects that it stands for. */
export interface Packed {
  readonly numbers: ArrayLike<number>;
  /** As UTF-8 if they are kept for long. The collector lets garbage grow in step with the texts that it holds. */
  readonly texts: string | Uint8Array;
  readonly names: string[];
  readonly bytes: Bytes;
}

const [encoder, decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];

/** Uses the pack up. */
export function takeOut(pack: core.Pack): Packed {
  const packed = { numbers: pack.numbers(), texts: pack.texts(), names: pack.names(), bytes: pack.bytes() as Bytes };
  pack.free();
  return packed;
}

class Unpacker {
  readonly #texts: string[];
  #nextNumber = 0;
  #nextText = 0;

  constructor(private readonly packed: Packed) {
    const { texts } = packed;
    this.#texts = (typeof texts === "string" ? texts : decoder.decode(texts)).split("\0");
  }

  get hasMore(): boolean {
    return this.#nextNumber < this.packed.numbers.length;
  }

  number(): number {
    return this.packed.numbers[this.#nextNumber++] as number;
  }

  text(): string {
    return this.#texts[this.#nextText++] as string;
  }

  name(): string {
    return this.packed.names[this.number()] as string;
  }

  place(): Place {
    return { key: this.text(), keyHex: this.text() || undefined, index: this.number(), offset: this.number() };
  }
}

export function layoutOf(next: () => number): Layout {
  const bucket: [number, number] = [next(), next()];
  const segments = Array.from({ length: next() }, () => ({ row: next(), start: next(), length: next() }));
  return { ...(bucket[0] > 0 && { bucket }), ...(segments.length > 0 && { segments }) };
}

export function unpackBatches(packed: Packed): Batch[] {
  const next = new Unpacker(packed);
  const batches: Batch[] = [];
  while (next.hasMore) {
    const batch: Batch = { step: next.number(), padding: next.number(), ...layoutOf(() => next.number()), samples: [] };
    for (let samples = next.number(); samples > 0; samples--) {
      const [url, place, fields] = [next.name(), next.place(), new Map<string, Bytes>()];
      for (let count = next.number(); count > 0; count--) {
        const [name, size, start] = [next.name(), next.number(), next.number()];
        fields.set(name, packed.bytes.subarray(start, start + size));
      }
      batch.samples.push(new Sample(place, url, fields));
    }
    batches.push(batch);
  }
  return batches;
}

/** `last` is the place of the entry before the first. */
export function unpackEntries(packed: Packed, last = { index: 0, offset: 0 }): Entry[] {
  const next = new Unpacker(packed);
  const entries: Entry[] = [];
  while (next.hasMore) {
    const [step, before] = [next.place(), entries.at(-1) ?? last];
    const [{ key, keyHex }, index, offset] = [step, before.index + step.index, before.offset + step.offset];
    const fields: Field[] = [];
    for (let count = next.number(); count > 0; count--) {
      const [name, size, start] = [next.name(), next.number(), next.number()];
      fields.push({ name, size, offset: start === -1 ? undefined : offset + start });
    }
    entries.push({ key, keyHex, index, offset, label: next.text() || undefined, fields });
  }
  return entries;
}

/** The same entries in the fewest bytes, to be unpacked from the place of the first. */
export function narrowed(packed: Packed): Packed {
  const wide = Float64Array.from(packed.numbers).fill(0, 0, 2);
  const largest = wide.reduce((most, number) => Math.max(most, Math.abs(number)), 0);
  return {
    ...packed,
    texts: encoder.encode(packed.texts as string),
    numbers: largest < 2 ** 15 ? new Int16Array(wide) : largest < 2 ** 31 ? new Int32Array(wide) : wide,
  };
}

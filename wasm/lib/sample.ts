import { core } from "./core.js";
import { WdsError } from "./errors.js";
import { decodeArrays, type NumberArray, unwrap } from "./fields.js";
import type { Bytes } from "./source.js";

/** What names a sample, and where it lies. */
export interface Place {
  /** The members' common name. */
  readonly key: string;
  /** The key's exact bytes in hexadecimal, if they are not UTF-8. */
  readonly keyHex: string | undefined;
  /** The sample's number in its shard, from 0. Samples that are left out have numbers too. */
  readonly index: number;
  /** Where its first header lies in the decompressed shard. */
  readonly offset: number;
}

/** Where a field's bytes lie. */
export interface Field {
  readonly name: string;
  readonly size: number;
  /** In the decompressed shard. A sparse member has none. */
  readonly offset: number | undefined;
}

/** A sample without its payloads. */
export interface Entry extends Place {
  /** The text of its first field that holds a class, such as `cls`. */
  readonly label: string | undefined;
  /** In stored order. There are none if readers leave the sample out. */
  readonly fields: readonly Field[];
}

/** The row that holds a sample, and the first and the number of its tokens there. */
export interface Segment {
  readonly row: number;
  readonly start: number;
  readonly length: number;
}

export interface Layout {
  /** With `buckets`, the height and the width that the batch's images take. */
  readonly bucket?: [number, number];
  /** With `pack_by`, one for each sample. */
  readonly segments?: Segment[];
}

/** The samples of one training step. */
export interface Batch extends Layout {
  readonly step: number;
  /** How many samples at the end only fill the batch. */
  readonly padding: number;
  readonly samples: Sample[];
}

/** The neighbouring members of a shard that share a key. */
export class Sample {
  readonly key: string;
  readonly keyHex: string | undefined;
  readonly indexInShard: number;
  readonly offset: number;

  /** @internal */
  constructor(
    place: Place,
    /** The shard's address. */
    readonly url: string,
    /** Neighbouring samples share a buffer: copy bytes that are to be kept for long. */
    readonly fields: ReadonlyMap<string, Bytes>,
  ) {
    this.key = place.key;
    this.keyHex = place.keyHex;
    this.indexInShard = place.index;
    this.offset = place.offset;
  }

  /** A field's bytes as they are stored. It is an error if the sample lacks it. */
  bytes(field: string): Bytes {
    const bytes = this.fields.get(field);
    if (bytes) return bytes;
    const problem = `sample "${this.key}" has no field ${field}; its fields are ${[...this.fields.keys()].join(", ")}`;
    throw core.failure("missing_field", problem, "Name one of those", this.url);
  }

  /** A field as UTF-8. Like the other decoders, it takes off a `.gz` layer first. */
  text(field: string): string {
    return this.#decode(field, (bytes) => utf8.decode(unwrap(field, bytes)));
  }

  /** As `JSON.parse` reads it, which rounds whole numbers past 2 to the 53rd. */
  json(field = "json"): unknown {
    return this.#decode(field, (bytes) => JSON.parse(utf8.decode(unwrap(field, bytes))));
  }

  /** The arrays in a `.npy`, `.npz` or `.ten` field. */
  arrays(field: string): NumberArray[] {
    return this.#decode(field, (bytes) => decodeArrays(field, bytes));
  }

  #decode<T>(field: string, decode: (bytes: Bytes) => T): T {
    const bytes = this.bytes(field);
    try {
      return decode(bytes);
    } catch (error) {
      const own = { kind: "bad_field", problem: (error as Error).message, remedy: "Decode its bytes yourself" };
      const { kind, problem, remedy } = error instanceof WdsError ? error : own;
      throw core.failure(kind, `field ${field} of sample "${this.key}": ${problem}`, remedy, this.url);
    }
  }
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

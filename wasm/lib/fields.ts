// Decoding the bytes of a field.

import { core, settings } from "./core.js";
import type { Options } from "./generated/options.js";
import type { Bytes } from "./source.js";

export type Codec = "text" | "integer" | "json" | "msgpack" | "npy" | "npz" | "ten" | "pickle" | "bytes";

const VIEWS = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: Float32Array,
  float32: Float32Array,
  float64: Float64Array,
};

export interface NumberArray {
  /** Its name in a `.npz`, or its label in a `.ten`. */
  readonly name: string;
  readonly dtype: keyof typeof VIEWS;
  readonly shape: number[];
  /** Row-major. `float16` comes as a `Float32Array`. */
  readonly values: InstanceType<(typeof VIEWS)[keyof typeof VIEWS]>;
}

/** The codec that the last suffix of a field's name selects, apart from a final `.gz`. */
export function codecOf(field: string): Codec {
  return core.codecOf(field) as Codec;
}

/** The bytes without the gzip layer that a name such as `txt.gz` announces. */
export function unwrap(field: string, bytes: Uint8Array, options: Options = {}): Bytes {
  return (field.endsWith(".gz") ? core.unwrap(field, bytes, settings(options)) : bytes) as Bytes;
}

/** The arrays in a `.npy`, `.npz` or `.ten` field. One that holds pickled objects is refused. */
export function decodeArrays(field: string, bytes: Uint8Array, options: Options = {}): NumberArray[] {
  return someArrays(field, bytes, options, false) as NumberArray[];
}

/** @internal With `isLenient`, an array of a `.npz` that cannot be decoded comes as a text that says why. */
export function someArrays(
  field: string,
  bytes: Uint8Array,
  options: Options,
  isLenient: boolean,
): (NumberArray | string)[] {
  return core.arrays(field, bytes, settings(options), isLenient).map((array) => {
    const dtype = array.dtype as NumberArray["dtype"];
    const values = dtype && new VIEWS[dtype](array.data.buffer as ArrayBuffer);
    const decoded = values ? { name: array.name, dtype, shape: [...array.shape], values } : array.name;
    array.free();
    return decoded;
  });
}

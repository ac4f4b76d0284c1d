/**
 * WebDataset shards in browsers and Node. The core of wds parses, groups, orders and checks; this
 * package fetches the bytes.
 *
 * ```js
 * for await (const sample of await open("https://example.org/train-{000..009}.tar")) {
 *   console.log(sample.key, sample.text("txt"));
 * }
 * ```
 *
 * @module
 */

export { init } from "./core.js";
export type { CheckOptions, Dataset, EpochOptions, Report } from "./dataset.js";
export { type Cause, type Finding, WdsError } from "./errors.js";
export { type Codec, codecOf, decodeArrays, type NumberArray, unwrap } from "./fields.js";
export type { Options } from "./generated/options.js";
export type { Loader } from "./loader.js";
export { expand, type Host, type Input, open } from "./open.js";
export type { Payloads, Wanted } from "./payloads.js";
export type { Plan } from "./plan.js";
export type { Batch, Entry, Field, Layout, Place, Sample, Segment } from "./sample.js";
export type { Shard } from "./shard.js";

// What the page and its worker say to each other.

import type { Cause, Finding, Layout, NumberArray, Options } from "../lib/index.js";

export type Opening =
  | { kind: "served" }
  | { kind: "address"; address: string; options: Options }
  | { kind: "files"; files: [string, Blob][]; options: Options };

export interface Overview {
  title: string;
  shardCount: number;
  /** From manifests. */
  sampleCount: number | undefined;
  measures: string[];
  options: Options;
}

/** Which samples to list. */
export interface Query {
  /** None for all shards. */
  shard: number | undefined;
  text: string;
  /** One that samples must have, or with a `!` before it must lack. */
  field: string;
  label: string;
}

export function keyOf({ shard, text, field, label }: Query): string {
  return JSON.stringify([shard, text, field, label]);
}

export interface Spot {
  shard: number;
  index: number;
}

export interface Cell {
  name: string;
  size: number;
  offset: number | undefined;
  /** The start of a text. */
  preview?: string;
}

export interface Row extends Spot {
  /** Without fields, a sample that readers leave out. Without a key, one that only the manifest has. */
  key: string | undefined;
  offset: number | undefined;
  label: string | undefined;
  /** Its shard is known not to be the one that the manifest describes. */
  isStale: boolean;
  shardName: string;
  caption: string | undefined;
  cells: Cell[];
  /** The cell that the tile shows. */
  picture: number | undefined;
}

export interface Details extends Row {
  compression: string | undefined;
  findings: Finding[];
}

export type Media = { kind: "image" | "audio" | "video"; blob: Blob } | { kind: "svg"; text: string };

export type Content = (
  | Media
  | { kind: "text"; text: string; isCut: boolean }
  | { kind: "tree"; value: unknown }
  | { kind: "arrays"; arrays: NumberArray[] }
  | { kind: "hex"; bytes: Uint8Array; isCut: boolean }
  | { kind: "large" }
) & { note?: string };

export interface ShardSummary {
  number: number;
  name: string;
  count: number | undefined;
  severity: Finding["severity"] | undefined;
}

export interface Progress {
  samples: number;
  shardsDone: number;
  shards: number;
  fraction: number;
}

export interface Status {
  /** Of the query that this is about. */
  key: string;
  count: number;
  /** Otherwise the count is a guess, which shrinks or grows as the scan goes on. */
  isExact: boolean;
  /** Of a search, so far. */
  matches: number | undefined;
  progress: Progress;
  isBusy: boolean;
  /** Beyond what the page has asked for. */
  isScanning: boolean;
  failure: Cause | undefined;
  bytesRead: number;
  /** The commonest first. */
  fields: string[];
  hasPictures: boolean;
  labels: [label: string, shown: string][];
  errors: number;
  warnings: number;
}

export interface FieldStatistics {
  name: string;
  count: number;
  bytes: number;
  smallest: number;
  largest: number;
  /** How many sizes have each logarithm, in units of which a doubling has `BUCKETS_PER_DOUBLING`. */
  buckets: Map<number, number>;
}

export const BUCKETS_PER_DOUBLING = 32;

export interface Statistics {
  samples: number;
  fields: FieldStatistics[];
  labels: { label: string; shown: string; count: number }[];
  /** Samples whose labels came too late to be told apart. */
  otherLabels: number;
}

export interface PlacedFinding extends Finding {
  shardNumber: number | undefined;
}

export interface PlannedBatch extends Layout {
  spots: Spot[];
  padding: number;
}

export type Target = { by: "key" | "number" | "offset"; value: string; shard: number | undefined };

export type Request = { id: number; method: string; parameters: unknown[] } | { id: number; method?: undefined };
export type Reply = { id: number; value?: unknown; failure?: Cause } | { id?: undefined; status: Status };

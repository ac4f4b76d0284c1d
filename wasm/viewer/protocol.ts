// What the page and its worker say to each other.

import type { Cause, Finding, Layout, NumberArray, Options } from "../lib/index.js";

export type Opening = (
  | { kind: "served" }
  | { kind: "address"; address: string; options: Options }
  | { kind: "files"; files: [string, Blob][]; options: Options }
) & {
  /** The seconds for which a server may send nothing. */
  patience: number;
};

export interface Overview {
  title: string;
  /** As a command would name them. */
  sources: string[];
  /** What was left out or is missing, each as a sentence. */
  notes: string[];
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
  /** Among the shards that are shown, once those before it are counted. */
  number?: number;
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

/** In a tree, a number as it is written. Objects are `Map`s there, which keep their order. */
export interface Numeral {
  digits: string;
}

export type Content = (
  | Media
  | { kind: "text"; text: string; isCut: boolean }
  | { kind: "tree"; value: unknown }
  /** A text stands for one that cannot be decoded. */
  | { kind: "arrays"; arrays: (NumberArray | string)[] }
  | { kind: "hex"; bytes: Uint8Array; isCut: boolean }
  | { kind: "large" }
) & { note?: string };

export interface ShardSummary {
  number: number;
  name: string;
  /** Without the folders that all shards share. */
  shortName: string;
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
  /** How many more have been seen. */
  unlistedLabels: number;
  /** The one shard that is shown, if one is chosen. */
  chosen: string | undefined;
  /** Whether the scan has passed over payloads that a manifest has checksums of. */
  hasGaps: boolean;
  /** Of reading every byte: its share while it runs, or how it has ended. */
  verification: number | "cancelled" | "partial" | "whole" | undefined;
  errors: number;
  warnings: number;
}

export interface FieldStatistics {
  name: string;
  count: number;
  bytes: number;
  smallest: number;
  largest: number;
  /** By the sizes' logarithm, in units of which a doubling has `BUCKETS_PER_DOUBLING`. Empty fields are under -1. */
  buckets: Map<number, Column>;
}

export const BUCKETS_PER_DOUBLING = 32;

/** Of a histogram. */
export interface Column {
  count: number;
  least: number;
  most: number;
}

export function joined(one: Column | undefined, other: Column): Column {
  if (!one) return other;
  return {
    count: one.count + other.count,
    least: Math.min(one.least, other.least),
    most: Math.max(one.most, other.most),
  };
}

export interface MeasureStatistics {
  name: string;
  /** Those that were looked at, and how many of them have no finite value. */
  samples: number;
  nulls: number;
  isWhole: boolean;
  columns: (Column | undefined)[];
}

export interface Statistics {
  samples: number;
  fields: FieldStatistics[];
  labels: { label: string; shown: string; count: number }[];
  /** Samples whose labels came too late to be told apart. */
  otherLabels: number;
  /** Members whose fields are too rare among too many to be counted. */
  otherMembers: number;
}

export interface PlacedFinding extends Finding {
  shardNumber: number | undefined;
}

export interface PlannedBatch extends Layout {
  spots: Spot[];
  padding: number;
  /** How many planned samples readers skip. There is no number if the batch was not read. */
  skipped?: number;
  /** Most are skipped, so a trainer takes repeats from its earlier batches, which are not known here. */
  borrows?: boolean;
  /** What the trainer would get instead. */
  failure?: Cause;
}

export interface Target {
  by: "key" | "number" | "offset";
  value: string;
  /** The shard that is chosen, and the one that an offset is said to lie in. */
  shard: number | undefined;
  of: number | undefined;
}

/** Where a jump leads. */
export interface Landing {
  /** The shard to choose, or none for all. */
  shard: number | undefined;
  /** None where there is only the shard to show. */
  spot?: Spot;
  position?: number;
  byte?: number;
  /** How well a pasted message has named the shard. */
  pasted?: "path" | "name";
}

/** A file for `wds select --keys`. */
export interface KeyFile {
  blob: Blob;
  count: number;
  /** Whether it has the samples' numbers too, which tell equal keys apart. */
  hasNumbers: boolean;
}

export type Request = { id: number; method: string; parameters: unknown[] } | { id: number; method?: undefined };
export type Reply = { id: number; value?: unknown; failure?: Cause } | { id?: undefined; status: Status };

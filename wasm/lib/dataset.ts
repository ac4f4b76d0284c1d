import { firstWhere } from "./catalog.js";
import { checkShard } from "./check.js";
import { Context, MOST_FINDINGS } from "./context.js";
import { core, settings } from "./core.js";
import { type Finding, WdsError } from "./errors.js";
import { FileShard } from "./file-shard.js";
import type { Options } from "./generated/options.js";
import type { Loader } from "./loader.js";
import { Plan } from "./plan.js";
import type { Sample } from "./sample.js";
import type { Shard } from "./shard.js";
import type { Storage } from "./storage.js";
import { ViewShard } from "./view-shard.js";

const MOST_WARNINGS = 10_000;

/** Options that replace those of the dataset, and where to begin. */
export interface EpochOptions extends Options {
  /** A state from any shell of wds. */
  resume?: Uint8Array;
}

export interface CheckOptions extends Options {
  /** How many findings of one kind to list for each shard. The rest are counted. */
  max_findings?: number;
  signal?: AbortSignal;
  /** Hears how many shards are done. */
  onProgress?: (shards: number) => void;
}

export interface Report {
  readonly findings: Finding[];
  /** Those that are whole. */
  readonly samples: number;
}

/** Some shards. Iterating over it gives their samples. */
export class Dataset implements AsyncIterable<Sample> {
  readonly shardCount: number;
  /** The number of samples in each shard, if manifests give them. */
  readonly counts: Float64Array | undefined;
  /** The warnings so far, unless `onWarning` takes them. */
  readonly warnings: WdsError[] = [];
  readonly #context: Context;
  readonly #shards = new Map<number, Shard>();
  /** The number of the sample after each shard's last. */
  readonly #ends: Float64Array | undefined;

  /** @internal */
  constructor(list: core.List, options: Options, storage: Storage, onWarning?: (warning: WdsError) => void) {
    const keep = (warning: WdsError) => this.warnings.length < MOST_WARNINGS && this.warnings.push(warning);
    this.#context = new Context(list, options, storage, onWarning ?? keep);
    this.shardCount = list.length;
    this.counts = list.counts();
    let total = 0;
    this.#ends = this.counts?.map((count) => (total += count));
  }

  /** The number of samples, if manifests give it. */
  get sampleCount(): number | undefined {
    return this.#ends?.at(-1);
  }

  /** What the numbers in `cls` stand for, if a manifest says. */
  get classes(): string[] {
    return this.#context.list.classes();
  }

  /** The names of the numbers that a view stores for each sample. */
  get measures(): string[] {
    return this.#context.list.measures();
  }

  /** Fetches a measure, for `batch_by` or `pack_by`. `open` does so for the one that its options name. */
  loadMeasure(name: string): Promise<void> {
    return this.#context.loadMeasure(name);
  }

  /** @internal */
  get context(): Context {
    return this.#context;
  }

  /** The bytes taken from all sources so far. */
  get bytesRead(): number {
    return this.#context.storage.bytesRead;
  }

  /** What concerns all the shards that have been scanned through `shard`, and no single one. */
  get findings(): Finding[] {
    return this.#context.checker.finish();
  }

  url(shard: number): string {
    return this.#context.list.url(shard);
  }

  shard(number: number): Shard {
    const shard = this.#shards.get(number) ?? this.#newShard(number);
    this.#shards.set(number, shard);
    return shard;
  }

  #newShard(number: number): Shard {
    const [context, count] = [this.#context, this.counts?.[number]];
    const isPlain = context.list.layerCount(number) === 1 && !context.list.selectionFile(number);
    return isPlain ? new FileShard(context, number, count) : new ViewShard(context, number, count ?? 0);
  }

  [Symbol.asyncIterator](): AsyncGenerator<Sample> {
    return this.samples();
  }

  samples(options: EpochOptions = {}): AsyncGenerator<Sample> {
    return this.batches(options).samples();
  }

  /** One reader's batches for one epoch, as a trainer would get them. */
  batches({ resume, ...options }: EpochOptions = {}): Loader {
    return this.#context.loader(options, (machine) => resume && machine.resume(resume));
  }

  /** It needs a manifest, and reads no shard. */
  plan({ resume, ...options }: EpochOptions = {}): Plan {
    const plan = new core.Plan(this.#context.list, settings(this.#context.options, options), resume);
    for (const warning of plan.warnings()) this.#context.warn(warning);
    return new Plan(plan);
  }

  /** Where the sample with this number lies. Without a manifest, the shards before it are scanned. */
  async locate(number: number, signal?: AbortSignal): Promise<{ shard: number; index: number }> {
    if (!Number.isInteger(number) || number < 0) {
      throw core.failure("usage", `there is no sample ${JSON.stringify(number)}`, "Give a whole number, 0 or more");
    }
    const ends = this.#ends;
    let [shard, index] = [ends ? firstWhere(ends.length, (at) => number < (ends[at] as number)) : 0, number];
    if (ends) index -= ends[shard - 1] ?? 0;
    for (; !ends && shard < this.shardCount; shard++) {
      const scanned = this.shard(shard);
      if (scanned.count === undefined) await scanned.entries(index, index + 1, signal);
      if (scanned.count === undefined || index < scanned.count) break;
      index -= scanned.count;
    }
    if (shard < this.shardCount) return { shard, index };
    throw core.failure("usage", `there is no sample ${number} among ${number - index}`, "Count the samples from 0");
  }

  /** The sample with this number, which counts from 0 through all shards. */
  async get(number: number): Promise<Sample> {
    const { shard, index } = await this.locate(number);
    if (this.counts) {
      const requested = this.#context.loader({}, (machine) => machine.request(Float64Array.of(number)));
      for await (const sample of requested.samples()) return sample;
    }
    const sample = await this.shard(shard).sample(index);
    // Damage before it may have shifted the numbers.
    for (let earlier = 0; earlier <= shard && this.#context.options.on_error !== "skip"; earlier++) {
      const isBefore = (found: Finding) => earlier < shard || (found.offset ?? 0) < sample.offset;
      const damage = this.shard(earlier).findings.find((found) => found.severity === "error" && isBefore(found));
      if (damage) throw new WdsError(damage);
    }
    return sample;
  }

  /** Closes the connections that random access keeps open for its next call. Such a call opens them again. */
  close(): void {
    for (const shard of this.#shards.values()) shard.rest();
  }

  /** Reads every byte, and reports what `wds check` does. */
  async check({ max_findings = MOST_FINDINGS, signal, onProgress, ...options }: CheckOptions = {}): Promise<Report> {
    const context = this.#context;
    const checker = context.newChecker(options, max_findings);
    const findings: Finding[] = [];
    try {
      for (let number = 0; number < this.shardCount; number++) {
        findings.push(...(await checkShard(context, checker, number, signal)));
        onProgress?.(number + 1);
      }
      return { findings: findings.concat(checker.finish()), samples: checker.samples };
    } finally {
      checker.free();
    }
  }
}

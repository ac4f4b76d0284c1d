// Serves the reads of the core's loader.

import { core } from "./core.js";
import type { WdsError } from "./errors.js";
import type { Batch, Sample } from "./sample.js";
import { type Bytes, Reading, readFailure, type Source } from "./source.js";
import { takeOut, unpackBatches } from "./unpack.js";

/** As many as a browser sends to one host. */
export const MOST_RANGES = 6;

/** One read of the core's, with its next chunk on the way. */
class Job {
  readonly isRange: boolean;
  /** Settles when `serve` can go on. */
  arrival: Promise<void>;
  readonly #reading: Reading;
  #arrived: (() => void) | undefined;
  #isFirst = true;

  constructor(
    readonly read: core.Read,
    private readonly source: Source,
  ) {
    this.isRange = Number.isFinite(read.length);
    if (source.isStream) read.forbidRewind();
    this.#reading = new Reading(source, read.offset, read.length);
    this.arrival = this.#fetch();
  }

  async #fetch(): Promise<void> {
    this.#arrived = await this.#reading.next().then(
      (chunk) => () => this.#feed(chunk),
      (error) => () => {
        const { kind, problem, remedy } = readFailure(error, this.read.url);
        this.read.fail(kind, problem, remedy);
      },
    );
  }

  #feed(chunk: Bytes | undefined): void {
    if (this.#isFirst && this.source.size !== undefined) this.read.setShardSize(this.source.size);
    this.#isFirst = false;
    if (!chunk) {
      this.read.finish();
      return;
    }
    this.arrival = this.#fetch();
    this.read.push(chunk);
  }

  /** Returns whether there was anything to give. */
  serve(): boolean {
    const give = this.#arrived;
    this.#arrived = undefined;
    give?.();
    return give !== undefined;
  }

  close(): void {
    this.#reading.close();
    this.read.free();
  }
}

export class Loader implements AsyncIterable<Batch> {
  #jobs: Job[] = [];
  #step: number;
  #isUsed = false;
  /** `samples()` has given only some of a batch. */
  #isWithinBatch = false;

  /** @internal */
  constructor(
    private readonly machine: core.Machine,
    private readonly sourceOf: (address: string) => Source,
    private readonly warn: (warning: WdsError) => void,
  ) {
    this.#step = machine.step;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Batch> {
    for await (const batches of this.#groups()) {
      for (const batch of batches) {
        this.#step = batch.step + 1;
        yield batch;
      }
    }
  }

  /** The same samples one by one, without the repeats that pad a batch. */
  async *samples(): AsyncGenerator<Sample> {
    for await (const batches of this.#groups()) {
      for (const { samples, padding, step } of batches) {
        const count = samples.length - padding;
        for (let place = 0; place < count; place++) {
          this.#isWithinBatch = place + 1 < count;
          if (!this.#isWithinBatch) this.#step = step + 1;
          yield samples[place] as Sample;
        }
        this.#step = step + 1;
      }
    }
  }

  /** A few dozen bytes from which any shell of wds resumes, by default after the last batch given. */
  state(step?: number): Uint8Array {
    if (step === undefined && this.#isWithinBatch) {
      const problem = "a state lies between two batches, so the first samples of this one would come again";
      throw core.failure("usage", problem, "Take it after a batch's last sample, or set `batch_size` to 1");
    }
    return this.machine.state(step ?? this.#step);
  }

  /** Running totals, such as `bytes_read` and `skipped_samples`. */
  get counters(): Record<string, number> {
    const pairs = this.machine.counters();
    return Object.fromEntries(pairs.flatMap((name, at) => (at % 2 === 0 ? [[name, Number(pairs[at + 1])]] : [])));
  }

  async *#groups(): AsyncGenerator<Batch[]> {
    if (this.#isUsed) throw core.failure("usage", "this loader has been iterated", "Ask the dataset for a new one");
    this.#isUsed = true;
    try {
      for (;;) {
        const pack = this.#take();
        if (pack) yield unpackBatches(takeOut(pack));
        else if (this.machine.hasEnded) return;
        else await this.#serve();
      }
    } finally {
      for (const job of this.#jobs.splice(0)) job.close();
      this.machine.abandon();
    }
  }

  #take(): core.Pack | undefined {
    try {
      return this.machine.take();
    } finally {
      for (const warning of this.machine.warnings()) this.warn(warning);
    }
  }

  /** Does one thing for the read that is needed soonest, or waits until it can. */
  async #serve(): Promise<void> {
    const hasRoom = () => this.#jobs.length < MOST_RANGES && this.#jobs.every((job) => job.isRange);
    while (hasRoom() || this.machine.awaitsNewRead) {
      const read = this.machine.nextRead();
      if (!read) break;
      this.#jobs.push(new Job(read, this.sourceOf(read.url)));
    }
    const arrivals: Promise<void>[] = [];
    for (const job of this.#jobs) {
      const demand = this.machine.collect(job.read);
      if (demand === core.Demand.Parse) job.read.parse();
      else if (demand === core.Demand.Wait) continue;
      else if (demand === core.Demand.Bytes && !job.serve()) {
        arrivals.push(job.arrival);
        continue;
      }
      if (this.machine.collect(job.read) === core.Demand.Close) {
        job.close();
        this.#jobs = this.#jobs.filter((other) => other !== job);
      }
      return;
    }
    if (arrivals.length > 0) await Promise.race(arrivals);
  }
}

// The batch of one rank at one step: as it is planned, and as a trainer gets it.

import { causeOf } from "../../lib/errors.js";
import { type Options, type Plan, type Sample, WdsError } from "../../lib/index.js";
import type { PlannedBatch, Spot } from "../protocol.js";
import type { Library } from "./library.js";

export async function planOf({ dataset }: Library, options: Options): Promise<Plan> {
  const measure = options.batch_by || options.pack_by;
  if (measure) await dataset.loadMeasure(measure);
  return dataset.plan(options);
}

/** It reads the batch with the trainers' own loader, since only that tells which samples are skipped. */
export async function batchOf(
  library: Library,
  options: Options,
  rank: number,
  step: number,
  signal: AbortSignal,
): Promise<PlannedBatch> {
  const { dataset } = library;
  const { samples, ...rest } = (await planOf(library, options)).batch(rank, step);
  const planned = { spots: await Promise.all(samples.map((number) => dataset.locate(number))), ...rest };
  let borrows = false;
  const note = ({ kind }: WdsError) => void (borrows ||= kind === "no_samples");
  try {
    for await (const batch of dataset.context.loaderAt({ ...options, rank }, step, samples.length, note) ?? []) {
      const skipped = samples.length - planned.padding - (batch.samples.length - batch.padding);
      if (skipped === 0) return { ...planned, skipped };
      const spots: Spot[] = [];
      for (const sample of batch.samples) spots.push(await spotOf(library, sample, planned.spots, signal));
      return { spots, padding: batch.padding, bucket: batch.bucket, segments: batch.segments, skipped, borrows };
    }
    return planned;
  } catch (error) {
    if (!(error instanceof WdsError) || ["io", "cancelled"].includes(error.kind)) throw error;
    if (error.kind !== "no_samples") return { ...planned, failure: causeOf(error) };
    return { spots: [], padding: 0, skipped: samples.length - planned.padding, borrows: true };
  }
}

/** Damage can shift a shard's numbers, so a sample is known by its offset. */
async function spotOf(library: Library, sample: Sample, planned: Spot[], signal: AbortSignal): Promise<Spot> {
  const candidates = planned.filter(({ shard }) => library.dataset.url(shard) === sample.url);
  for (const { shard, index } of candidates) {
    const [entry] = await library.use(shard).entries(index, index + 1, signal);
    if (entry?.offset === sample.offset) return { shard, index };
  }
  const { shard } = candidates[0] as Spot;
  return { shard, index: (await library.use(shard).entryAt(sample.offset, signal))?.index ?? 0 };
}

// The histograms of a view's measures.

import type { Dataset } from "../../lib/index.js";
import { type Column, joined, type MeasureStatistics } from "../protocol.js";
import type { Scope } from "./library.js";

const COLUMNS = 28;
/** Whole shards are taken until either is reached. */
const [MOST_SAMPLES, MOST_SHARDS] = [1_000_000, 200];

export async function measureOf(
  dataset: Dataset,
  name: string,
  { first, end }: Scope,
  signal: AbortSignal,
): Promise<MeasureStatistics> {
  const parts: Float64Array[] = [];
  let [samples, least, most] = [0, Infinity, -Infinity];
  while (parts.length < Math.min(end - first, MOST_SHARDS) && samples < MOST_SAMPLES) {
    signal.throwIfAborted();
    const values = await dataset.context.measure(first + parts.length, name);
    samples += values.length;
    parts.push(values.filter(Number.isFinite));
  }
  for (const values of parts)
    for (const value of values) [least, most] = [Math.min(least, value), Math.max(most, value)];
  // Whole numbers get columns of equal reach, or some would hold one number more than their neighbours.
  const areWhole = parts.every((values) => values.every(Number.isInteger));
  const width = areWhole ? Math.ceil((most - least + 1) / COLUMNS) : (most - least) / COLUMNS || 1;
  const columns: (Column | undefined)[] = [];
  let nulls = samples;
  for (const values of parts) {
    nulls -= values.length;
    for (const value of values) {
      const at = Math.min(COLUMNS - 1, Math.floor((value - least) / width));
      columns[at] = joined(columns[at], { count: 1, least: value, most: value });
    }
  }
  return { name, samples, nulls, columns: Array.from(columns), isWhole: parts.length === end - first };
}

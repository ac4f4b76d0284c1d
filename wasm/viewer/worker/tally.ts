// What the plots show, summed up as entries come.

import type { Entry } from "../../lib/index.js";
import { BUCKETS_PER_DOUBLING, type FieldStatistics } from "../protocol.js";

/** Dots in keys can give every sample fields of its own. */
const MOST_FIELDS = 200;
const MOST_LABELS = 25_000;

export class Tally {
  samples = 0;
  otherLabels = 0;
  readonly labels = new Map<string, number>();
  readonly #fields = new Map<string, FieldStatistics>();

  add({ fields, label }: Entry): void {
    if (fields.length > 0) this.samples++;
    for (const { name, size } of fields) {
      const field = this.#field(name);
      if (!field) continue;
      field.count++;
      field.bytes += size;
      field.smallest = Math.min(field.smallest, size);
      field.largest = Math.max(field.largest, size);
      const bucket = Math.floor(BUCKETS_PER_DOUBLING * Math.log2(Math.max(size, 1)));
      field.buckets.set(bucket, (field.buckets.get(bucket) ?? 0) + 1);
    }
    if (label === undefined || fields.length === 0) return;
    const count = this.labels.get(label) ?? 0;
    if (count > 0 || this.labels.size < MOST_LABELS) this.labels.set(label, count + 1);
    else this.otherLabels++;
  }

  /** The commonest first. */
  get fields(): FieldStatistics[] {
    return [...this.#fields.values()].sort((one, other) => other.count - one.count);
  }

  #field(name: string): FieldStatistics | undefined {
    if (!this.#fields.has(name) && this.#fields.size < MOST_FIELDS) {
      this.#fields.set(name, { name, count: 0, bytes: 0, smallest: Infinity, largest: 0, buckets: new Map() });
    }
    return this.#fields.get(name);
  }
}

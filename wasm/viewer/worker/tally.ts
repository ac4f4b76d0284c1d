// What the plots show, summed up as entries come.

import type { Entry } from "../../lib/index.js";
import { BUCKETS_PER_DOUBLING, type FieldStatistics, joined } from "../protocol.js";

/** Dots in keys can give every sample fields of its own. */
const MOST_FIELDS = 200;
const MOST_LABELS = 25_000;

export class Tally {
  samples = 0;
  otherLabels = 0;
  otherMembers = 0;
  readonly labels = new Map<string, number>();
  readonly #fields = new Map<string, FieldStatistics>();

  add({ fields, label }: Entry): void {
    if (fields.length > 0) this.samples++;
    for (const { name, size } of fields) {
      const field = this.#field(name);
      field.count++;
      field.bytes += size;
      field.smallest = Math.min(field.smallest, size);
      field.largest = Math.max(field.largest, size);
      const bucket = size === 0 ? -1 : Math.floor(BUCKETS_PER_DOUBLING * Math.log2(size));
      const column = field.buckets.get(bucket);
      if (!column || size < column.least || size > column.most) {
        field.buckets.set(bucket, joined(column, { count: 1, least: size, most: size }));
      } else column.count++;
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

  /** When there are too many, the rarer half makes room, so that a common field which comes late is counted too. */
  #field(name: string): FieldStatistics {
    if (!this.#fields.has(name)) {
      for (const rare of this.#fields.size < MOST_FIELDS ? [] : this.fields.slice(MOST_FIELDS / 2)) {
        this.otherMembers += rare.count;
        this.#fields.delete(rare.name);
      }
      this.#fields.set(name, { name, count: 0, bytes: 0, smallest: Infinity, largest: 0, buckets: new Map() });
    }
    return this.#fields.get(name) as FieldStatistics;
  }
}

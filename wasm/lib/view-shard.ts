// Random access to a shard of a view. The shard and each companion are layers, which are scanned as
// files of their own. A layer's selection says which of its samples stands at each place in the view.

import { firstWhere } from "./catalog.js";
import type { Context } from "./context.js";
import { core } from "./core.js";
import type { Finding } from "./errors.js";
import { FileShard } from "./file-shard.js";
import { Payloads, type Wanted } from "./payloads.js";
import type { Entry, Field, Place } from "./sample.js";
import { Shard } from "./shard.js";
import type { Bytes } from "./source.js";

/** Samples that lie further apart are looked up separately. */
const LARGEST_GAP = 16;

/** Where each joined field comes from. */
const origins = new WeakMap<Field, Wanted & { layer: number }>();

class Layer {
  readonly file: FileShard;
  /** Without one, all samples belong to the view. */
  #selection: Float64Array | undefined;
  #opened: Promise<void> | undefined;

  constructor(
    private readonly context: Context,
    private readonly number: number,
  ) {
    this.file = new FileShard(context, number, context.list.storedCount(number));
  }

  /** How many of the view's samples the scan has passed. */
  get listed(): number {
    return this.#opened ? this.placeOf(this.file.listed) : 0;
  }

  open(): Promise<void> {
    this.#opened ??= this.context.selection(this.number).then(
      (selection) => void (this.#selection = selection),
      (error) => {
        this.#opened = undefined;
        throw error;
      },
    );
    return this.#opened;
  }

  indexAt(place: number): number {
    return this.#selection?.[place] ?? place;
  }

  /** How many of the view's samples lie before this one of the file. */
  placeOf(index: number): number {
    return this.#selection ? firstWhere(this.#selection.length, (place) => this.indexAt(place) >= index) : index;
  }

  /** It has gaps where the file is shorter than it should be. */
  async entries(first: number, end: number, signal?: AbortSignal): Promise<(Entry | undefined)[]> {
    const runs: number[][] = [];
    for (let place = first; place < end; place++) {
      if (place === first || this.indexAt(place) - this.indexAt(place - 1) > LARGEST_GAP) runs.push([]);
      runs.at(-1)?.push(this.indexAt(place));
    }
    const read = async (run: number[]) => {
      const start = run[0] as number;
      const entries = await this.file.entries(start, (run.at(-1) as number) + 1, signal);
      return run.map((index) => entries[index - start]);
    };
    return (await Promise.all(runs.map(read))).flat();
  }
}

export class ViewShard extends Shard {
  readonly payloads: Payloads;
  readonly #layers: Layer[];
  readonly #own: Layer;
  #told = 0;
  #telling: Promise<void> = Promise.resolve();

  constructor(context: Context, number: number, recordedCount: number) {
    super(context.list.url(number), number, recordedCount);
    this.#layers = context.layers(number).map((layer) => new Layer(layer, number));
    this.#own = this.#layers[0] as Layer;
    this.payloads = new JoinedPayloads(this.#layers.map(({ file }) => file.payloads));
  }

  get size(): number | undefined {
    return this.#own.file.size;
  }

  get listed(): number {
    return Math.min(this.recordedCount ?? 0, ...this.#layers.map(({ listed }) => listed));
  }

  get findings(): Finding[] {
    return this.#layers.flatMap(({ file }) => file.findings);
  }

  async scanMore(): Promise<boolean> {
    await this.#open();
    const unfinished = this.#layers.filter(({ file }) => !file.isListed);
    const [furthestBehind] = unfinished.sort((one, other) => one.listed - other.listed);
    await furthestBehind?.file.scanMore();
    await this.#tell();
    return this.#layers.some(({ file }) => !file.isListed);
  }

  async entries(first: number, end: number, signal?: AbortSignal): Promise<Entry[]> {
    await this.#open();
    const entries = await this.#joined(first, Math.min(end, this.recordedCount ?? 0), signal);
    // As in a plain shard, asking past the end finds the count.
    if (end > (this.recordedCount ?? 0) && first <= this.listed) while (await this.scanMore()) signal?.throwIfAborted();
    await this.#tell();
    return entries;
  }

  async entryAt(offset: number, signal?: AbortSignal): Promise<Entry | undefined> {
    await this.#open();
    const stored = await this.#own.file.entryAt(offset, signal);
    const place = Math.max(0, this.#own.placeOf((stored?.index ?? 0) + 1) - 1);
    return (await this.entries(place, place + 1, signal))[0];
  }

  protected override storedPlace(entry: Entry): Place {
    return { ...entry, index: this.#own.indexAt(entry.index) };
  }

  newPayloads(): Payloads {
    return new JoinedPayloads(this.#layers.map(({ file }) => file.newPayloads()));
  }

  rest(): void {
    for (const { file } of this.#layers) file.rest();
  }

  forget(): void {
    for (const { file } of this.#layers) file.forget();
  }

  async #open(): Promise<void> {
    await Promise.all(this.#layers.map((layer) => layer.open()));
  }

  async #joined(first: number, end: number, signal?: AbortSignal): Promise<Entry[]> {
    const layers = await Promise.all(this.#layers.map((layer) => layer.entries(first, end, signal)));
    const joined: Entry[] = [];
    for (let place = first; place < end; place++) {
      const parts = layers.map((entries) => entries[place - first]);
      if (!parts.every((part) => part !== undefined)) break;
      joined.push(this.#join(parts, place));
    }
    return joined;
  }

  #join(parts: Entry[], index: number): Entry {
    const own = parts[0] as Entry;
    if (parts.some(({ fields }) => fields.length === 0)) return { ...own, index, fields: [] };
    const stranger = this.#layers[parts.findIndex(({ key }) => key !== own.key)];
    if (stranger) {
      const problem = "this companion has another sample than its view says";
      throw core.failure("changed", problem, "Make the view again", stranger.file.url);
    }
    const fields = parts.flatMap((entry, layer) =>
      entry.fields.map((field) => {
        const joined = { ...field, offset: layer === 0 ? field.offset : undefined };
        origins.set(joined, { layer, entry, field });
        return joined;
      }),
    );
    return { ...own, index, fields, label: parts.find(({ label }) => label)?.label };
  }

  /** Catches up with the layers' scans. */
  #tell(): Promise<void> {
    const tell = async () => {
      const [{ file }, listed] = [this.#own, this.listed];
      const isOver = this.#layers.every((layer) => layer.file.isListed);
      if (this.onEntries && listed > this.#told) this.onEntries(await this.#joined(this.#told, listed));
      this.#told = Math.max(this.#told, listed);
      [this.compression, this.scannedBytes] = [file.compression, file.scannedBytes];
      this.hasGaps = this.#layers.some((layer) => layer.file.hasGaps);
      if (isOver) this.count = listed;
    };
    this.#telling = this.#telling.then(tell, tell);
    return this.#telling;
  }
}

class JoinedPayloads extends Payloads {
  constructor(private readonly layers: Payloads[]) {
    super();
  }

  async read(wanted: readonly Wanted[], signal?: AbortSignal): Promise<Bytes[]> {
    const placed = wanted.map(({ field, length = Infinity }) => ({ ...originOf(field), length }));
    const read = async (payloads: Payloads, layer: number) =>
      (
        await payloads.read(
          placed.filter((one) => one.layer === layer),
          signal,
        )
      ).values();
    const results = await Promise.all(this.layers.map(read));
    return placed.map(({ layer }) => results[layer]?.next().value as Bytes);
  }

  async blob(_: Entry, joined: Field, type?: string, signal?: AbortSignal): Promise<Blob> {
    const { layer, entry, field } = originOf(joined);
    return (this.layers[layer] as Payloads).blob(entry, field, type, signal);
  }

  close(): void {
    for (const payloads of this.layers) payloads.close();
  }
}

function originOf(field: Field): Wanted & { layer: number } {
  const origin = origins.get(field);
  if (origin) return origin;
  throw core.failure("usage", "this field is not from this view", "Give a field of an entry as it is, and no copy");
}

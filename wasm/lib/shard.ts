import { core } from "./core.js";
import { type Finding, WdsError } from "./errors.js";
import type { Payloads } from "./payloads.js";
import { type Entry, type Place, Sample } from "./sample.js";
import type { Bytes } from "./source.js";

/**
 * Random access to one shard. It is scanned only as far as it is asked about, and goes on past
 * damage, which `findings` reports. Large payloads are read only when they are asked for.
 *
 * The shard of a view has only the view's samples, numbered from 0, with the fields of their companions.
 */
export abstract class Shard {
  /** The number of samples, once the scan has reached the end. */
  count: number | undefined;
  /** Known once the first bytes have been scanned. */
  compression: string | undefined;
  /** @internal The bytes of the file that the scan has passed. */
  scannedBytes = 0;
  /** @internal Whether it has passed over payloads. */
  hasGaps = false;
  /** @internal Hears of every entry once, as the scan first reaches it. */
  onEntries: ((entries: Entry[]) => void) | undefined;
  /** For the samples that are shown. A pass through all of them should get its own. */
  abstract readonly payloads: Payloads;

  /** @internal */
  constructor(
    readonly url: string,
    /** Its place among the dataset's shards. */
    readonly number: number,
    /** The number of samples that its manifest gives. */
    readonly recordedCount: number | undefined,
  ) {}

  /** The file's size, once some of it has been read. */
  abstract get size(): number | undefined;

  /** @internal The entries that are at hand. */
  abstract get listed(): number;

  /** What `wds check` would say of the part that was scanned, without comparing payloads with a manifest. */
  abstract get findings(): Finding[];

  /** @internal Scans a little further, and returns whether there is more. */
  abstract scanMore(): Promise<boolean>;

  /** The entries from `first` up to `end`, or fewer at the shard's end. */
  abstract entries(first: number, end: number, signal?: AbortSignal): Promise<Entry[]>;

  /** The sample that holds this byte of the decompressed shard, or the last one before it. */
  abstract entryAt(offset: number, signal?: AbortSignal): Promise<Entry | undefined>;

  /** The sample with this number in the shard. It is an error if readers leave it out. */
  async sample(index: number, signal?: AbortSignal): Promise<Sample> {
    const [entry] = Number.isInteger(index) && index >= 0 ? await this.entries(index, index + 1, signal) : [];
    if (!entry?.fields.length) {
      const damage = this.findings.findLast(({ severity }) => severity === "error");
      const problem = entry ? `sample ${index} is left out` : `there is no sample ${index}`;
      throw damage ? new WdsError(damage) : core.failure("usage", problem, "Name another, counting from 0", this.url);
    }
    const wanted = entry.fields.map((field) => ({ entry, field }));
    const payloads = await this.payloads.read(wanted, signal);
    const fields = new Map(entry.fields.map(({ name }, at) => [name, payloads[at] as Bytes]));
    return new Sample(this.storedPlace(entry), this.url, fields);
  }

  /** @internal */
  protected storedPlace(entry: Entry): Place {
    return entry;
  }

  /** @internal */
  abstract newPayloads(): Payloads;

  /** @internal Closes connections and frees payloads. Whatever is asked for later opens them again. */
  abstract rest(): void;

  /** @internal Frees the entries too. They are scanned again if they are asked for. */
  abstract forget(): void;
}

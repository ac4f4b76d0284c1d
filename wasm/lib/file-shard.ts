import { Catalog } from "./catalog.js";
import { CHECKING, type Context, IN_STORED_ORDER } from "./context.js";
import { core, settings } from "./core.js";
import { Cursor } from "./cursor.js";
import { type Finding, WdsError } from "./errors.js";
import type { Options } from "./generated/options.js";
import { Loader } from "./loader.js";
import { FilePayloads, type Payloads } from "./payloads.js";
import type { Entry } from "./sample.js";
import { Scanner } from "./scanner.js";
import { Shard } from "./shard.js";
import { readAll, type Source } from "./source.js";
import { takeOut, unpackEntries } from "./unpack.js";

/** Samples this far past the scan are looked up in the offsets file instead. */
const FAR = 100;
const MOST_LOOKED_UP = 4096;
/** Every sample that the scan lists, with all its fields. */
const EVERYTHING: Options = { fields: "", on_error: "skip", max_skip_run: Number.MAX_SAFE_INTEGER };

/** All samples of one file. */
export class FileShard extends Shard {
  readonly payloads: Payloads;

  readonly #source: Source;
  #catalog = new Catalog();
  #isListed = false;
  #told = 0;
  #scanner: Scanner | undefined;
  #step: Promise<void> | undefined;
  #verdict: Finding[] | undefined;
  /** None once the offsets have proved unusable. */
  #lookedUp: Map<number, Entry> | undefined = new Map();

  constructor(
    private readonly context: Context,
    number: number,
    recordedCount: number | undefined,
  ) {
    super(context.list.url(number), number, recordedCount);
    this.#source = context.recent.remembering(context.storage.source(this.url));
    this.payloads = this.newPayloads();
  }

  get size(): number | undefined {
    return this.#source.size;
  }

  get listed(): number {
    return this.#catalog.length;
  }

  get isListed(): boolean {
    return this.#isListed;
  }

  get findings(): Finding[] {
    if (this.#verdict) return this.#verdict;
    const ofSize = this.size === undefined ? [] : this.context.list.judgeSize(this.number, this.size);
    return [...ofSize, ...(this.#scanner?.scan.findings() ?? [])];
  }

  async scanMore(): Promise<boolean> {
    if (!this.#isListed) {
      this.#step ??= this.#scanChunk().finally(() => (this.#step = undefined));
      await this.#step;
    }
    return !this.#isListed;
  }

  async entries(first: number, end: number, signal?: AbortSignal): Promise<Entry[]> {
    const lookedUp = first > this.listed + FAR && (await this.#lookUp(first, end, signal));
    if (lookedUp) return lookedUp;
    await this.#scanUntil(() => this.listed >= end, signal);
    return this.#catalog.slice(first, end);
  }

  async entryAt(offset: number, signal?: AbortSignal): Promise<Entry | undefined> {
    await this.#scanUntil(() => (this.#catalog.before(offset)?.index ?? -1) + 1 < this.listed, signal);
    return this.#catalog.before(offset) ?? this.#catalog.slice(0, 1)[0];
  }

  newPayloads(): Payloads {
    const { list, options, storage } = this.context;
    const offsets = list.offsets(this.number);
    const samples = (first: number) => {
      const machine = core.Machine.inStoredOrder(
        list,
        this.number,
        settings(CHECKING, IN_STORED_ORDER, options, EVERYTHING),
        first,
      );
      // The scan has the warnings among its findings.
      return new Loader(
        machine,
        (address) => (address === offsets ? storage.source(address) : this.#source),
        () => {},
      ).samples();
    };
    const canSeek = () => offsets !== undefined && this.#lookedUp !== undefined && this.#source.canSeek;
    return new FilePayloads(this.url, this.#source, () => this.compression !== undefined, new Cursor(samples, canSeek));
  }

  rest(): void {
    if (!this.#step) this.#scanner?.close();
    this.payloads.close();
  }

  forget(): void {
    this.rest();
    if (this.#step) return;
    this.#scanner?.scan.free();
    [this.#scanner, this.#catalog, this.#isListed] = [undefined, new Catalog(), false];
    this.#lookedUp?.clear();
  }

  async #scanUntil(isFarEnough: () => boolean, signal?: AbortSignal): Promise<void> {
    do signal?.throwIfAborted();
    while (!isFarEnough() && (await this.scanMore()));
  }

  async #scanChunk(): Promise<void> {
    const { checker, list } = this.context;
    this.#scanner ??= new Scanner(checker.scan(list, this.number, true), this.#source, this.url);
    const { scan } = this.#scanner;
    const wantsMore = await this.#scanner.step();
    this.compression ??= scan.compression;
    this.hasGaps ||= this.#scanner.hasSkipped;
    this.scannedBytes = Math.max(this.scannedBytes, scan.offset);
    for (let pack = scan.take(); pack; pack = scan.take()) {
      const news = this.#catalog.add(takeOut(pack)).filter(({ index }) => index >= this.#told);
      this.#told += news.length;
      this.onEntries?.(news);
    }
    if (wantsMore) return;
    const news = this.#verdict ? void scan.free() : await this.context.judge(checker, this.number, scan);
    [this.#scanner, this.#verdict, this.count, this.#isListed] = [undefined, this.#verdict ?? news, this.listed, true];
    for (const finding of news ?? []) this.context.warn(new WdsError(finding));
  }

  async #lookUp(first: number, wantedEnd: number, signal?: AbortSignal): Promise<Entry[] | undefined> {
    const [known, offsets] = [this.#lookedUp, this.context.list.offsets(this.number)];
    const end = Math.min(wantedEnd, this.recordedCount ?? 0);
    if (!known || !offsets || first >= end || !this.#source.canSeek) return undefined;
    const found = Array.from({ length: end - first }, (_, at) => known.get(first + at));
    const [from, to] = [found.indexOf(undefined), found.lastIndexOf(undefined) + 1];
    if (from < 0) return found as Entry[];
    const excerpt = await this.#excerpt(offsets, first + from, first + to, signal).catch((error) => {
      // The offsets are not to blame for a server that fails.
      if (error instanceof WdsError && ["io", "cancelled"].includes(error.kind) && this.listed > 0) throw error;
      return [];
    });
    signal?.throwIfAborted();
    if (excerpt.length !== to - from) {
      // The scan will find out why.
      this.#lookedUp = undefined;
      return undefined;
    }
    if (known.size > MOST_LOOKED_UP) known.clear();
    for (const entry of excerpt) {
      known.set(entry.index, entry);
      found[entry.index - first] = entry;
    }
    return found as Entry[];
  }

  async #excerpt(offsets: string, first: number, end: number, signal?: AbortSignal): Promise<Entry[]> {
    const { list, options, storage } = this.context;
    const read = async ([start = 0, stop = 0]: Iterable<number>) =>
      start < stop ? readAll(storage.source(offsets), start, stop - start, signal) : new Uint8Array();
    const part = await read(list.placeOfOffsets(this.number, first, end));
    const points = await read(list.placeOfPoints(this.number, first, end, part));
    const rules = settings(options, { on_error: "fail" });
    const scan = core.Scan.excerpt(list, this.number, rules, first, end, part, points);
    this.compression ??= scan.compression;
    const scanner = new Scanner(scan, this.#source, this.url);
    try {
      while (await scanner.step()) signal?.throwIfAborted();
      const entries: Entry[] = [];
      for (let pack = scan.take(); pack; pack = scan.take()) entries.push(...unpackEntries(takeOut(pack)));
      return scan.hasFailed ? [] : entries;
    } finally {
      scanner.close();
      scan.free();
    }
  }
}

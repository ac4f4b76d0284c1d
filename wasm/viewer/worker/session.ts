// One open dataset, and all that the page can ask of it.

import { core } from "../../lib/core.js";
import type { Options } from "../../lib/index.js";
import type * as Protocol from "../protocol.js";
import { Browsing } from "./browsing.js";
import { Payload } from "./content.js";
import { jump } from "./jump.js";
import { keyFileOf } from "./key-file.js";
import { isPicture, kindOf, type Medium } from "./kinds.js";
import { Library } from "./library.js";
import { type Located, Stored } from "./listing.js";
import { measureOf } from "./measures.js";
import type { Opened } from "./opening.js";
import { batchOf, planOf } from "./planning.js";
import { rowsOf } from "./rows.js";
import { isBefore, Search } from "./search.js";
import { thumbnail } from "./thumbnails.js";
import { Verification } from "./verification.js";

/** What is read without the user asking. Over a network it may cost time or money. */
const ALLOWANCE = { dropped: 1e9, fetched: 8e6 };
const LARGEST_TILE = 16 << 20;
const MOST_LABEL_CHOICES = 3000;
const KEYS_AT_ONCE = 1000;
const STATUS_INTERVAL = 100;

type Spot = Protocol.Spot;

/** The page leaves out the first parameter of each method. */
export class Session {
  readonly #library: Library;
  readonly #browsing: Browsing;
  #isStatusDue = false;
  readonly #verification: Verification;
  #scope: number | undefined;

  constructor(
    private readonly opened: Opened,
    private readonly tell: (status: Protocol.Status) => void,
  ) {
    this.#library = new Library(opened.dataset, () => this.#changed());
    this.#verification = new Verification(this.#library);
    const allowance = opened.isOnThisMachine ? ALLOWANCE.dropped : ALLOWANCE.fetched;
    this.#browsing = new Browsing(this.#library, allowance, () => this.#changed());
  }

  async call(method: string, parameters: unknown[], signal: AbortSignal): Promise<unknown> {
    const browsing = this.#browsing;
    // These follow the status, so they must not change it.
    const isQuiet = ["shards", "statistics", "findings"].includes(method);
    const ticker = isQuiet ? undefined : setInterval(() => this.#changed(), STATUS_INTERVAL);
    browsing.requests += Number(!isQuiet);
    try {
      const serve = this[method as keyof Session] as (...parameters: unknown[]) => unknown;
      return await serve.call(this, AbortSignal.any([signal, browsing.signal]), ...parameters);
    } finally {
      clearInterval(ticker);
      browsing.requests -= Number(!isQuiet);
      if (!isQuiet) this.#changed();
    }
  }

  watch(_: AbortSignal, query: Protocol.Query): void {
    this.#browsing.watch(query);
    this.#scope = query.shard;
    queueMicrotask(() => this.#tellStatus());
  }

  scanAll(_: AbortSignal): void {
    this.#browsing.scanAll();
  }

  cancel(_: AbortSignal): void {
    this.#browsing.cancel();
    this.opened.watch.interrupt();
  }

  async rows(signal: AbortSignal, query: Protocol.Query, first: number, end: number): Promise<Protocol.Row[]> {
    return this.#rows(await this.#browsing.listingFor(query).slice(first, end, signal), query.shard, signal);
  }

  async rowsAt(signal: AbortSignal, spots: Spot[]): Promise<Protocol.Row[]> {
    // In stored order, so that a compressed shard is passed once.
    const stored = inStoredOrder(spots);
    const located = await Promise.all(stored.map((spot) => this.#locate(spot, signal)));
    const rows = await this.#rows(located, undefined, signal);
    return spots.map((spot) => rows[stored.indexOf(spot)] as Protocol.Row);
  }

  async details(signal: AbortSignal, spot: Spot): Promise<Protocol.Details> {
    const shard = this.#library.use(spot.shard);
    const [entry, next] = await shard.entries(spot.index, spot.index + 2, signal);
    const [row] = await rowsOf(this.#library, [{ ...spot, entry }], signal);
    const [start, end] = [entry?.offset ?? 0, next?.offset ?? Infinity];
    const own = this.#findings().filter(({ shardNumber, count }) => shardNumber === spot.shard && count === 1);
    let findings = own.filter(({ offset, severity }) =>
      offset === null ? severity === "error" : !entry || (start <= offset && offset < end),
    );
    // The sample after damage is left out too, since it may lack its beginning.
    if (findings.length === 0 && entry?.fields.length === 0) {
      findings = own.filter(({ offset }) => offset !== null && offset < start).slice(-1);
    }
    return { ...(row as Protocol.Row), compression: shard.compression, findings };
  }

  /** None if it is too large for a tile. */
  async picture(signal: AbortSignal, spot: Spot, cell: number, side: number): Promise<Protocol.Media | undefined> {
    const { payload, name, size } = await this.#payload(spot, cell, signal);
    const isFree =
      this.opened.isOnThisMachine && !this.#library.use(spot.shard).compression && kindOf(name) === "video";
    const media = size <= LARGEST_TILE || isFree ? await payload.media(kindOf(name) as Medium) : undefined;
    if (media?.kind !== "image") return media;
    return { ...media, blob: await thumbnail(media.blob, side, /jpe?g$/.test(name), signal) };
  }

  async content(
    signal: AbortSignal,
    spot: Spot,
    cell: number,
    pages: number,
    asHex: boolean,
  ): Promise<Protocol.Content> {
    const { payload } = await this.#payload(spot, cell, signal);
    return asHex ? payload.dump(pages) : payload.content(pages, this.opened.isOnThisMachine);
  }

  async download(signal: AbortSignal, spot: Spot, cell: number): Promise<Blob> {
    return (await this.#payload(spot, cell, signal)).payload.blob();
  }

  /** The sample so many places on in a listing, and its position. */
  async neighbour(signal: AbortSignal, query: Protocol.Query, spot: Spot, places: -1 | 1) {
    const listing = this.#browsing.listingFor(query);
    const after = { ...spot, index: spot.index + 1 };
    const position =
      places < 0 ? (await listing.positionOf(spot, signal)) - 1 : await listing.positionOf(after, signal);
    const [found] = position < 0 ? [] : await listing.slice(position, position + 1, signal);
    return found && { spot: { shard: found.shard, index: found.index }, position };
  }

  jump(signal: AbortSignal, target: Protocol.Target): ReturnType<typeof jump> {
    return jump(this.#library, target, signal);
  }

  shards(_: AbortSignal, first: number, end: number): Protocol.ShardSummary[] {
    const findings = this.#findings();
    return Array.from({ length: end - first }, (_, at) => {
      const [number, library] = [first + at, this.#library];
      const severities = findings.filter(({ shardNumber }) => shardNumber === number).map(({ severity }) => severity);
      const count = library.seen(number)?.count ?? this.opened.dataset.counts?.[number];
      return {
        number,
        name: library.name(number),
        shortName: library.shortName(number),
        count,
        severity: severities.sort()[0],
      };
    });
  }

  statistics(_: AbortSignal, shard: number | undefined): Protocol.Statistics {
    const { samples, fields, labels, otherLabels, otherMembers } = this.#library.tally(shard);
    const counted = [...labels].map(([label, count]) => ({ label, shown: this.#library.shown(label), count }));
    return {
      samples,
      fields,
      otherLabels,
      otherMembers,
      labels: counted.sort((one, other) => other.count - one.count),
    };
  }

  measure(signal: AbortSignal, name: string, shard: number | undefined): Promise<Protocol.MeasureStatistics> {
    return measureOf(this.opened.dataset, name, this.#library.scope(shard), signal);
  }

  /** Those of one shard, with those that name none. */
  findings(_: AbortSignal, shard: number | undefined): Protocol.PlacedFinding[] {
    return this.#findings().filter(({ shardNumber = shard }) => (shard ?? shardNumber) === shardNumber);
  }

  verify(signal: AbortSignal): Promise<void> {
    return this.#verification.run(signal);
  }

  async plan(_: AbortSignal, options: Options): Promise<{ steps: number; dropped: number }> {
    const { endStep, dropped } = await planOf(this.#library, options);
    return { steps: endStep, dropped };
  }

  batch(signal: AbortSignal, options: Options, rank: number, step: number): Promise<Protocol.PlannedBatch> {
    return batchOf(this.#library, options, rank, step, signal);
  }

  /** Of some samples, or of all that match a query, for which the search goes on to its end. */
  keys(signal: AbortSignal, wanted: Spot[] | Protocol.Query): Promise<Protocol.KeyFile> {
    return keyFileOf(this.#library, this.#each(wanted, signal));
  }

  async *#each(wanted: Spot[] | Protocol.Query, signal: AbortSignal): AsyncGenerator<Located> {
    if (Array.isArray(wanted)) {
      for (const spot of inStoredOrder(wanted)) yield await this.#locate(spot, signal);
      return;
    }
    const listing = this.#browsing.listingFor(wanted);
    for (let first = 0; ; ) {
      const some = await listing.slice(first, first + KEYS_AT_ONCE, signal);
      if (some.length === 0) return;
      first += some.length;
      yield* some;
    }
  }

  #findings(): Protocol.PlacedFinding[] {
    return this.#verification.findings ?? this.#library.findings();
  }

  async #rows(located: Located[], shard: number | undefined, signal: AbortSignal): Promise<Protocol.Row[]> {
    const shown = new Stored(this.#library, this.#library.scope(shard));
    const rows = await rowsOf(this.#library, located, signal);
    return rows.map((row) => ({ ...row, number: shown.knownPositionOf(row) }));
  }

  async #locate({ shard, index }: Spot, signal: AbortSignal): Promise<Located> {
    return { shard, index, entry: (await this.#library.use(shard).entries(index, index + 1, signal))[0] };
  }

  async #payload(spot: Spot, cell: number, signal: AbortSignal) {
    const { entry } = await this.#locate(spot, signal);
    const field = entry?.fields[cell];
    if (!entry || !field) throw core.failure("changed", "this field is no longer there", "Open the shard again");
    return { ...field, payload: new Payload(this.#library.use(spot.shard), entry, field, signal) };
  }

  #changed(): void {
    if (this.#isStatusDue) return;
    this.#isStatusDue = true;
    setTimeout(() => {
      this.#isStatusDue = false;
      this.#tellStatus();
    }, STATUS_INTERVAL);
  }

  #tellStatus(): void {
    const [library, { listing, key, isScanning, requests, failure }] = [this.#library, this.#browsing];
    if (!listing) return;
    const { known, guess, isExact } = listing.extent();
    const findings = this.#findings();
    const total = (wanted: string) =>
      findings.reduce((sum, { severity, count }) => sum + (severity === wanted ? count : 0), 0);
    const labels = [...new Set([...library.classes.keys()].map(String).concat([...library.total.labels.keys()]))];
    const fields = library.total.fields.map(({ name }) => name);
    this.tell({
      key,
      count: guess,
      isExact,
      matches: listing instanceof Search ? known : undefined,
      progress: listing.progress(),
      verification: this.#verification.state,
      chosen: this.#scope === undefined ? undefined : library.shortName(this.#scope),
      hasGaps: library.dataset.counts !== undefined && library.hasGaps(library.scope(this.#scope)),
      isBusy: isScanning || requests > 0,
      isScanning,
      failure,
      bytesRead: this.opened.dataset.bytesRead,
      fields,
      hasPictures: fields.some(isPicture),
      labels: labels.slice(0, MOST_LABEL_CHOICES).map((label) => [label, library.shown(label)]),
      unlistedLabels: Math.max(0, labels.length - MOST_LABEL_CHOICES),
      errors: total("error"),
      warnings: total("warning"),
    });
  }
}

function inStoredOrder(spots: Spot[]): Spot[] {
  return spots.toSorted((one, other) => (isBefore(one, other) ? -1 : 1));
}

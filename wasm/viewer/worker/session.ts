// One open dataset, and all that the page can ask of it.

import { core } from "../../lib/core.js";
import type { Options } from "../../lib/index.js";
import type * as Protocol from "../protocol.js";
import { Browsing } from "./browsing.js";
import { Payload } from "./content.js";
import { jump } from "./jump.js";
import { isPicture, kindOf, type Medium } from "./kinds.js";
import { Library } from "./library.js";
import type { Located } from "./listing.js";
import type { Opened } from "./opening.js";
import { rowsOf } from "./rows.js";
import { isBefore, Search } from "./search.js";
import { thumbnail } from "./thumbnails.js";

/** What is read without the user asking. Over a network it may cost time or money. */
const ALLOWANCE = { dropped: 1e9, fetched: 8e6 };
const LARGEST_TILE = 16 << 20;
const MOST_LABEL_CHOICES = 1000;
const STATUS_INTERVAL = 100;

type Spot = Protocol.Spot;

/** The page leaves out the first parameter of each method. */
export class Session {
  readonly #library: Library;
  readonly #browsing: Browsing;
  #isStatusDue = false;
  /** Of the manifest's checksums too, once the user has asked for that. */
  #verified: Protocol.PlacedFinding[] | undefined;
  #verifying: Protocol.Progress | undefined;

  constructor(
    private readonly opened: Opened,
    private readonly tell: (status: Protocol.Status) => void,
  ) {
    this.#library = new Library(opened.dataset, () => this.#changed());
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
    queueMicrotask(() => this.#tellStatus());
  }

  scanAll(_: AbortSignal): void {
    this.#browsing.scanAll();
  }

  cancel(_: AbortSignal): void {
    this.#browsing.cancel();
  }

  async rows(signal: AbortSignal, query: Protocol.Query, first: number, end: number): Promise<Protocol.Row[]> {
    return rowsOf(this.#library, await this.#browsing.listingFor(query).slice(first, end, signal), signal);
  }

  async rowsAt(signal: AbortSignal, spots: Spot[]): Promise<Protocol.Row[]> {
    // In stored order, so that a compressed shard is passed once.
    const stored = spots.toSorted((one, other) => (isBefore(one, other) ? -1 : 1));
    const located = await Promise.all(stored.map((spot) => this.#locate(spot, signal)));
    const rows = await rowsOf(this.#library, located, signal);
    return spots.map((spot) => rows[stored.indexOf(spot)] as Protocol.Row);
  }

  async details(signal: AbortSignal, spot: Spot): Promise<Protocol.Details> {
    const shard = this.#library.use(spot.shard);
    const [entry, next] = await shard.entries(spot.index, spot.index + 2, signal);
    const [row] = await rowsOf(this.#library, [{ ...spot, entry }], signal);
    const [start, end] = [entry?.offset ?? 0, next?.offset ?? Infinity];
    let findings = shard.findings.filter(
      ({ offset }) => !entry || offset === null || (start <= offset && offset < end),
    );
    // The sample after damage is left out too, since it may lack its beginning.
    if (findings.length === 0 && entry?.fields.length === 0) {
      findings = shard.findings.filter(({ offset }) => offset !== null && offset < start).slice(-1);
    }
    return {
      ...(row as Protocol.Row),

      compression: shard.compression,
      findings,
    };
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
    return Array.from({ length: end - first }, (_, at) => {
      const [number, shard] = [first + at, this.#library.seen(first + at)];
      const severities = shard?.findings.map(({ severity }) => severity).sort();
      const count = shard?.count ?? this.opened.dataset.counts?.[number];
      return { number, name: this.#library.name(number), count, severity: severities?.[0] };
    });
  }

  statistics(_: AbortSignal, shard: number | undefined): Protocol.Statistics {
    const { samples, fields, labels, otherLabels } = this.#library.tally(shard);
    const counted = [...labels].map(([label, count]) => ({ label, shown: this.#library.shown(label), count }));
    return { samples, fields, otherLabels, labels: counted.sort((one, other) => other.count - one.count) };
  }

  findings(_: AbortSignal): { findings: Protocol.PlacedFinding[]; isVerified: boolean } {
    return { findings: this.#verified ?? this.#library.findings(), isVerified: this.#verified !== undefined };
  }

  /** Reads every byte. */
  async verify(signal: AbortSignal): Promise<void> {
    const { dataset } = this.opened;
    const shards = dataset.shardCount;
    const onProgress = (shardsDone: number) => {
      const samples = dataset.counts?.subarray(0, shardsDone).reduce((sum, count) => sum + count, 0) ?? 0;
      this.#verifying = { samples, shardsDone, shards, fraction: shardsDone / shards };
    };
    onProgress(0);
    const { findings } = await dataset.check({ signal, onProgress }).finally(() => (this.#verifying = undefined));
    this.#verified = this.#library.placed(findings, [...Array(shards).keys()]);
  }

  async plan(_: AbortSignal, options: Options): Promise<{ steps: number; dropped: number }> {
    const { endStep, dropped } = await this.#plan(options);
    return { steps: endStep, dropped };
  }

  async batch(_: AbortSignal, options: Options, rank: number, step: number): Promise<Protocol.PlannedBatch> {
    const { dataset } = this.opened;
    const { samples, ...rest } = (await this.#plan(options)).batch(rank, step);
    return { spots: await Promise.all(samples.map((number) => dataset.locate(number))), ...rest };
  }

  async #plan(options: Options) {
    const [{ dataset }, measure] = [this.opened, options.batch_by || options.pack_by];
    if (measure) await dataset.loadMeasure(measure);
    return dataset.plan(options);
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
    const findings = this.#verified ?? library.findings();
    const total = (wanted: string) =>
      findings.reduce((sum, { severity, count }) => sum + (severity === wanted ? count : 0), 0);
    const labels = [...library.total.labels.keys()].slice(0, MOST_LABEL_CHOICES);
    const fields = library.total.fields.map(({ name }) => name);
    this.tell({
      key,
      count: guess,
      isExact,
      matches: listing instanceof Search ? known : undefined,
      progress: this.#verifying ?? listing.progress(),
      isBusy: isScanning || requests > 0,
      isScanning,
      failure,
      bytesRead: this.opened.dataset.bytesRead,
      fields,
      hasPictures: fields.some(isPicture),
      labels: labels.map((label) => [label, library.shown(label)]),
      errors: total("error"),
      warnings: total("warning"),
    });
  }
}

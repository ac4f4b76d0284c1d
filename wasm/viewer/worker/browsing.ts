// The listing that the page shows, and the scan that goes on behind it.

import { causeOf, WdsError } from "../../lib/errors.js";
import type { Cause } from "../../lib/index.js";
import { keyOf, type Query } from "../protocol.js";
import type { Library } from "./library.js";
import { type Listing, Stored } from "./listing.js";
import { sleep } from "./pace.js";
import { Search } from "./search.js";

const MOST_LISTINGS = 4;
/** The first screen comes before all else. */
const HEAD_START = 400;

export class Browsing {
  key = "";
  listing: Listing | undefined;
  isScanning = false;
  failure: Cause | undefined;
  /** The page's requests that are being served. */
  requests = 0;
  #work = new AbortController();
  /** The scan stops by itself once the dataset has read so many bytes. */
  #allowed = 0;
  #isRunning = false;
  readonly #listings = new Map<string, Listing>();

  constructor(
    private readonly library: Library,
    /** How many bytes may be read for a listing without the user asking. */
    private readonly allowance: number,
    private readonly onChange: () => void,
  ) {}

  /** It is aborted when the user cancels. */
  get signal(): AbortSignal {
    return this.#work.signal;
  }

  listingFor(query: Query): Listing {
    const [key, scope] = [keyOf(query), this.library.scope(query.shard)];
    const isAll = !query.text && !query.field && !query.label;
    const listing =
      this.#listings.get(key) ?? (isAll ? new Stored(this.library, scope) : new Search(this.library, scope, query));
    this.#listings.delete(key);
    this.#listings.set(key, listing);
    for (const old of [...this.#listings.keys()].slice(0, -MOST_LISTINGS)) this.#listings.delete(old);
    return listing;
  }

  watch(query: Query): void {
    this.listing?.rest();
    [this.key, this.listing] = [keyOf(query), this.listingFor(query)];
    this.#scan(this.allowance, HEAD_START);
  }

  scanAll(): void {
    this.#scan(Infinity, 0);
  }

  cancel(): void {
    this.#work.abort();
    [this.#work, this.#allowed, this.isScanning] = [new AbortController(), 0, false];
  }

  #scan(bytes: number, delay: number): void {
    [this.#allowed, this.failure] = [this.library.dataset.bytesRead + bytes, undefined];
    this.isScanning = true;
    if (!this.#isRunning) void this.#run(delay);
  }

  async #run(delay: number): Promise<void> {
    this.#isRunning = true;
    try {
      await sleep(delay);
      for (let hasMore = true; hasMore && this.library.dataset.bytesRead < this.#allowed; this.onChange()) {
        const { listing } = this;
        if (this.requests > 0 && Number.isFinite(this.#allowed)) await sleep(50);
        else hasMore = (await listing?.advance(this.signal)) || listing !== this.listing;
      }
    } catch (error) {
      if (error instanceof WdsError) this.failure = error.kind === "cancelled" ? undefined : causeOf(error);
      else if ((error as Error).name !== "AbortError") throw error;
    } finally {
      this.#isRunning = this.isScanning = false;
      this.onChange();
    }
  }
}

// What the parts of one dataset share.

import { core, settings } from "./core.js";
import type { Finding, WdsError } from "./errors.js";
import type { Options } from "./generated/options.js";
import { Loader, MOST_RANGES } from "./loader.js";
import { RecentBytes } from "./recent.js";
import { readAll, readFailure } from "./source.js";
import type { Storage } from "./storage.js";

/** As in `wds check`. */
export const MOST_FINDINGS = 20;
export const CHECKING: Options = { refuse_zero_tail: true };
/** The memory of wasm is never given back, and one thread gains nothing from reading far ahead. */
export const IN_STORED_ORDER: Options = { memory_budget: 64_000_000 };

export class Context {
  readonly #layers: Context[] = [];
  readonly #loadedMeasures = new Set<string>();
  #checker: core.Checker | undefined;

  constructor(
    readonly list: core.List,
    readonly options: Options,
    readonly storage: Storage,
    readonly warn: (warning: WdsError) => void,
    readonly recent = new RecentBytes(),
  ) {}

  /** For a shard of a view and for each of its companions, a context in which it is a plain file. */
  layers(number: number): Context[] {
    const count = this.list.layerCount(number);
    for (let layer = this.#layers.length; layer < count; layer++) {
      this.#layers.push(new Context(this.list.layer(layer), this.options, this.storage, this.warn, this.recent));
    }
    return this.#layers.slice(0, count);
  }

  /** The indexes of a view's samples in a shard, unless it has them all. */
  async selection(number: number): Promise<Float64Array | undefined> {
    const address = this.list.selectionFile(number);
    return address === undefined ? undefined : this.list.numbers(number, address, await this.readOrNothing(address));
  }

  async loadMeasure(name: string): Promise<void> {
    if (this.#loadedMeasures.has(name)) return;
    let next = 0;
    const fetchSome = async () => {
      while (next < this.list.length) {
        const address = this.list.measureFile(next++, name);
        if (address !== undefined) this.list.giveFile(address, await this.readOrNothing(address));
      }
    };
    await Promise.all(Array.from({ length: MOST_RANGES }, fetchSome));
    this.#loadedMeasures.add(name);
  }

  /** A measure of one shard's samples. A null is NaN. */
  async measure(number: number, name: string): Promise<Float64Array> {
    const address = this.list.measureFile(number, name);
    return address ? this.list.numbers(number, address, await this.readOrNothing(address)) : new Float64Array();
  }

  /** For just the batch of one step, unless its samples are too large or their offsets cannot be had. */
  loaderAt(options: Options, step: number, samples: number, warn: (warning: WdsError) => void): Loader | undefined {
    const offsets = this.list.offsets(0);
    if (offsets && this.storage.isOutOfReach(offsets)) return undefined;
    const machine = core.Machine.atStep(this.list, settings(this.options, options), step, samples);
    return machine && new Loader(machine, (address) => this.storage.source(address), warn);
  }

  /** The core reports a file that is missing, and can say what it is for. */
  async readOrNothing(address: string): Promise<Uint8Array> {
    return readAll(this.storage.source(address), 0, Infinity).catch((thrown) => {
      const error = readFailure(thrown, address);
      if (error.kind !== "not_found") throw error;
      return new Uint8Array();
    });
  }

  /** It hears of each shard as that is first listed to its end. */
  get checker(): core.Checker {
    this.#checker ??= this.newChecker({}, MOST_FINDINGS);
    return this.#checker;
  }

  newChecker(options: Options, mostAlike: number): core.Checker {
    return new core.Checker(
      this.list,
      settings(CHECKING, IN_STORED_ORDER, this.options, options, { shuffle: false }),
      mostAlike,
    );
  }

  /** Uses the scan up, unless it throws. By default, the keys of a view's layers are not judged. */
  async judge(
    checker: core.Checker,
    number: number,
    scan: core.Scan,
    withKeys = !this.list.isLayer,
  ): Promise<Finding[]> {
    const address = this.list.offsets(number);
    const offsets = address ? await this.readOrNothing(address) : new Uint8Array();
    const findings: Finding[] = checker.add(withKeys ? number : undefined, scan, offsets);
    return address && this.storage.isOutOfReach(address)
      ? findings.filter(({ kind }) => kind !== "bad_manifest")
      : findings;
  }

  loader(options: Options, prepare: (machine: core.Machine) => void): Loader {
    const isShuffled = options.shuffle ?? this.options.shuffle;
    const machine = new core.Machine(this.list, settings(isShuffled ? {} : IN_STORED_ORDER, this.options, options));
    prepare(machine);
    return new Loader(machine, (address) => this.storage.source(address), this.warn);
  }
}

// What the parts of one dataset share.

import { core, settings } from "./core.js";
import type { Finding, WdsError } from "./errors.js";
import type { Options } from "./generated/options.js";
import { Loader } from "./loader.js";
import { RecentBytes } from "./recent.js";
import { readAll, readFailure } from "./source.js";
import type { Storage } from "./storage.js";

/** As in `wds check`. */
export const MOST_FINDINGS = 20;
export const CHECKING: Options = { refuse_zero_tail: true };
/** The memory of wasm is never given back, and one thread gains nothing from reading far ahead. */
export const IN_STORED_ORDER: Options = { memory_budget: 64_000_000 };

export class Context {
  readonly recent = new RecentBytes();
  #checker: core.Checker | undefined;

  constructor(
    readonly list: core.List,
    readonly options: Options,
    readonly storage: Storage,
    readonly warn: (warning: WdsError) => void,
  ) {}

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

  /** Uses the scan up, unless it throws. */
  async judge(checker: core.Checker, number: number, scan: core.Scan): Promise<Finding[]> {
    const address = this.list.offsets(number);
    const read = (address: string) =>
      readAll(this.storage.source(address), 0, Infinity).catch((thrown) => {
        const error = readFailure(thrown, address);
        // The checker reports a file that is missing.
        if (error.kind !== "not_found") throw error;
      });
    const offsets = address && (await read(address));
    return checker.add(number, scan, offsets || new Uint8Array());
  }

  loader(options: Options, prepare: (machine: core.Machine) => void): Loader {
    const isShuffled = options.shuffle ?? this.options.shuffle;
    const machine = new core.Machine(this.list, settings(isShuffled ? {} : IN_STORED_ORDER, this.options, options));
    prepare(machine);
    return new Loader(machine, (address) => this.storage.source(address), this.warn);
  }
}

// Gives every wait for bytes an end: a time limit, and the user's Cancel.

import { core } from "../../lib/core.js";
import type { WdsError } from "../../lib/index.js";
import type { Source } from "../../lib/source.js";
import { wrapped } from "../../lib/storage.js";

export class Watch {
  /** Reads that only pause between chunks are not among them, and go on afterwards. */
  readonly #waiting = new Set<AbortController>();

  constructor(
    private readonly seconds: number,
    /** Says more about a failure, where more is known. */
    private readonly explain = (error: WdsError) => error,
  ) {}

  interrupt(): void {
    for (const stop of this.#waiting) stop.abort(core.failure("cancelled", "it was cancelled", "Try again"));
  }

  readonly around = (source: Source): Source =>
    source.blob ? source : wrapped(source, (...range) => this.#read(source, ...range));

  async *#read(source: Source, offset: number, length: number, signal?: AbortSignal) {
    const stop = new AbortController();
    const either = signal ? AbortSignal.any([signal, stop.signal]) : stop.signal;
    const chunks = source.read(offset, length, either)[Symbol.asyncIterator]();
    try {
      for (;;) {
        const next = await this.#wait(chunks.next(), stop);
        if (next.done) return;
        yield next.value;
      }
    } finally {
      chunks.return?.().catch(() => {});
    }
  }

  #wait<T>(work: Promise<T>, stop: AbortController): Promise<T> {
    const problem = `the server sent nothing for ${this.seconds} s`;
    const timer = setTimeout(
      () => stop.abort(core.failure("io", problem, "Check it, and try again")),
      1000 * this.seconds,
    );
    this.#waiting.add(stop);
    return new Promise<T>((resolve, reject) => {
      stop.signal.onabort = () => reject(stop.signal.reason);
      work.then(resolve, (error) => reject(this.explain(error)));
    }).finally(() => {
      clearTimeout(timer);
      this.#waiting.delete(stop);
    });
  }
}

// The core resolves sources in one call and cannot wait. So it runs again until all that it asked
// for has been fetched.

import { core } from "./core.js";
import type { WdsError } from "./errors.js";
import { type Bytes, readAll, readFailure } from "./source.js";
import type { Storage } from "./storage.js";

class Host {
  readonly #answers = new Map<string, unknown>();
  questions: Promise<unknown>[] = [];
  failure: WdsError | undefined;

  constructor(private readonly storage: Storage) {}

  variable(name: string): string | undefined {
    return this.storage.variable(name);
  }

  entry(path: string): string | undefined {
    return this.#ask("entry", path, () => this.storage.entry(path));
  }

  list(path: string): string[] | undefined {
    return this.#ask("list", path, () => this.storage.list(path));
  }

  read(path: string, limit: number): Bytes | undefined {
    const source = this.storage.source(path, !Number.isSafeInteger(limit));
    // Looking into a stream would use it up.
    if (source.isStream) return undefined;
    return this.#ask(`read ${limit}`, path, () => readAll(source, 0, Number.isSafeInteger(limit) ? limit : Infinity));
  }

  #ask<T>(what: string, path: string, find: () => Promise<T>): T | undefined {
    const question = `${what} ${path}`;
    if (!this.#answers.has(question)) {
      this.#answers.set(question, undefined);
      const answered = find().then((answer) => this.#answers.set(question, answer));
      this.questions.push(answered.catch((error) => (this.failure ??= readFailure(error, path))));
    }
    return this.#answers.get(question) as T | undefined;
  }
}

export async function resolve(sources: string[], settings: string[], storage: Storage): Promise<core.List> {
  const host = new Host(storage);
  for (;;) {
    host.questions = [];
    try {
      const list = core.List.resolve(sources, settings, host);
      if (host.questions.length === 0) return list;
      list.free();
    } catch (error) {
      if (host.questions.length === 0) throw host.failure ?? error;
    }
    await Promise.all(host.questions);
  }
}

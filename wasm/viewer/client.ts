// The page's end of the worker.

import type { Cause } from "../lib/index.js";
import type { Opening, Overview, Reply, Request, Status } from "./protocol.js";
import type { Session } from "./worker/session.js";

type Method = Exclude<keyof Session, "call">;
type Asked<M extends Method> = Session[M] extends (signal: AbortSignal, ...rest: infer P) => unknown ? P : never;

/** Its promises are rejected with a `Cause`. */
export class Client {
  onStatus: (status: Status) => void = () => {};
  readonly #worker = new Worker("worker.js", { type: "module" });
  readonly #waiting = new Map<number, { resolve(value: unknown): void; reject(failure: Cause): void }>();
  #nextId = 0;

  constructor() {
    this.#worker.onmessage = ({ data: reply }: MessageEvent<Reply>) => {
      if (reply.id === undefined) return this.onStatus(reply.status);
      const waiting = this.#waiting.get(reply.id);
      this.#waiting.delete(reply.id);
      if (reply.failure) waiting?.reject(reply.failure);
      else waiting?.resolve(reply.value);
    };
    this.#worker.onerror = () => {
      const [problem, remedy] = ["the viewer's worker has failed", "Load the page again, in a recent browser"];
      const failure = { kind: "internal", message: problem, shard: null, offset: null, member: null, problem, remedy };
      for (const { reject } of this.#waiting.values()) reject(failure);
    };
  }

  /** It comes first, and once. */
  open(opening: Opening): Promise<Overview> {
    return this.#send("open", [opening]) as Promise<Overview>;
  }

  ask<M extends Method>(method: M, parameters: Asked<M>, signal?: AbortSignal) {
    return this.#send(method, parameters, signal) as Promise<Awaited<ReturnType<Session[M]>>>;
  }

  close(): void {
    this.#worker.terminate();
  }

  #send(method: string, parameters: unknown[], signal?: AbortSignal): Promise<unknown> {
    const id = this.#nextId++;
    const post = (request: Request) => this.#worker.postMessage(request);
    signal?.addEventListener("abort", () => this.#waiting.has(id) && post({ id }));
    post({ id, method, parameters });
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }
}

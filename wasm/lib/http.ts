// A file on a web server, read by range where the server allows it.

import { core } from "./core.js";
import type { Cause, WdsError } from "./errors.js";
import { type Bytes, chunksOf, type Source, within } from "./source.js";

/** Browsers let any page read from these. */
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

export class HttpSource implements Source {
  size: number | undefined;
  canSeek = true;
  #hasAskedSize = false;

  constructor(
    private readonly url: string,
    private readonly request: RequestInit = {},
    /** The version that each address had when it was first read. Ranges of two versions must not meet. */
    private readonly versions = new Map<string, string>(),
    /** A file that is stored with a `Content-Encoding` can be had only without a range. */
    private readonly isWantedWhole = false,
  ) {}

  async *read(offset: number, length: number, signal?: AbortSignal): AsyncGenerator<Bytes> {
    const end = offset + length;
    // A server may answer with a part of the range.
    for (let position = offset; position < Math.min(end, this.size ?? end); ) {
      const start = position;
      const headers = new Headers(this.request.headers);
      if (!this.isWantedWhole) headers.set("Range", `bytes=${start}-${Number.isFinite(end) ? end - 1 : ""}`);
      const response = await this.#fetch({ headers, signal });
      if (response.status === 416) return this.#learnSize(response);
      if (!response.ok || !response.body) throw await refusal(response);
      this.canSeek = response.status === 206;
      this.#checkVersion(response);
      await this.#learnSize(response);
      const first = this.canSeek ? Number(response.headers.get("Content-Range")?.match(/\d+/)?.[0] ?? start) : 0;
      if (first > start) throw core.failure("io", "the server sent another range", "Download the shard instead");
      for await (const chunk of within(chunksOf(response.body), start - first, end - start)) {
        position += chunk.length;
        yield chunk;
      }
      if (!this.canSeek || position === start) return;
    }
  }

  async #fetch(request: RequestInit): Promise<Response> {
    try {
      // Through its cache, Chromium makes requests for one file wait for each other.
      return await fetch(this.url, { cache: "no-store", ...this.request, ...request });
    } catch (error) {
      request.signal?.throwIfAborted();
      throw await unreachable(this.url, error);
    }
  }

  #checkVersion(response: Response): void {
    const version = response.headers.get("ETag") ?? response.headers.get("Last-Modified") ?? "";
    if (!this.versions.has(this.url)) this.versions.set(this.url, version);
    if (version !== this.versions.get(this.url)) {
      throw core.failure("replaced", "the file changed on the server while it was read", "Open it again");
    }
  }

  async #learnSize({ headers, status }: Response): Promise<void> {
    const range = headers.get("Content-Range");
    let size = status === 200 ? headers.get("Content-Length") : range?.match(/\/(\d+)$/)?.[1];
    // Another origin's Content-Range is hidden unless that server exposes it.
    if (status === 206 && range === null && !this.#hasAskedSize) {
      this.#hasAskedSize = true;
      const head = await fetch(this.url, { ...this.request, method: "HEAD" }).catch(() => undefined);
      size = head?.ok ? head.headers.get("Content-Length") : undefined;
    }
    if (size && !headers.has("Content-Encoding")) this.size = Number(size);
  }
}

async function refusal(response: Response): Promise<WdsError> {
  if (response.headers.get("Content-Type") === "application/vnd.wds.error+json") {
    const { kind, problem, remedy }: Cause = await response.json();
    return core.failure(kind, problem, remedy);
  }
  const problem = `the server answered ${response.status} ${response.statusText}`.trim();
  if ([404, 410].includes(response.status)) {
    return core.failure("not_found", problem, "Check the address and the range of numbers");
  }
  const isPrivate = [401, 403].includes(response.status);
  return core.failure(
    "io",
    problem,
    isPrivate ? "Use a signed address that has not expired, or `wds view`" : "Try again later",
  );
}

/** Browsers do not say why a request failed. One that asks to read nothing tells the cases apart. */
async function unreachable(url: string, error: unknown): Promise<WdsError> {
  const page = globalThis.location as Location | undefined;
  const target = new URL(url);
  if (page?.protocol === "https:" && target.protocol === "http:" && !LOOPBACK.test(target.hostname)) {
    const problem = "a page served over https may not read from http";
    return core.failure("io", problem, "Use an https address, or download the shard and open the file");
  }
  if (page && target.origin !== page.origin) {
    const isThere = await fetch(url, { mode: "no-cors", method: "HEAD" }).then(Boolean, () => false);
    if (isThere) {
      return core.failure(
        "io",
        "the browser blocked this cross-origin request, because the server does not allow it (CORS)",
        `Have the server send "Access-Control-Allow-Origin: ${page.origin}" and allow the Range header. ` +
          "Or download the shard and open the file, or run `wds view` on the address",
      );
    }
  }
  const reason = error instanceof Error ? ((error.cause as Error | undefined)?.message ?? error.message) : error;
  return core.failure("io", `cannot reach the server: ${reason}`, "Check the address and the network");
}

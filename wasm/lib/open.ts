import { core, init, settings } from "./core.js";
import { Dataset } from "./dataset.js";
import type { WdsError } from "./errors.js";
import type { Options } from "./generated/options.js";
import { resolve } from "./resolve.js";
import { Storage } from "./storage.js";

/** A shard, a manifest or a list of shards. Text is a URL or a brace list, and in Node also a path. */
export type Input = string | URL | Blob | ReadableStream<Uint8Array>;

/** What JavaScript adds to the options. */
export interface Host {
  /** Files that the inputs may name, by their paths: the shards of a manifest, or a dropped folder. */
  files?: Iterable<readonly [string, Blob]>;
  /** For every request, such as its `headers` or `credentials`. */
  request?: RequestInit;
  onWarning?: (warning: WdsError) => void;
}

/** Resolves the inputs to shards. It reads manifests and lists, and nothing of a shard. */
export async function open(inputs: Input | Input[], options: Options = {}, host: Host = {}): Promise<Dataset> {
  return openIn(new Storage(host.request), inputs, options, host);
}

/** @internal */
export async function openIn(
  storage: Storage,
  inputs: Input | Input[],
  options: Options,
  host: Host,
): Promise<Dataset> {
  await init();
  const paths = new Set(Array.from(host.files ?? [], ([path, blob]) => storage.add(path, blob)));
  const sources = [inputs].flat().map((input) => {
    if (typeof input === "string") return paths.size > 0 ? input : onPage(input);
    if (input instanceof URL) return withBraces(input.href);
    if (!(input instanceof Blob) && typeof input?.getReader !== "function") {
      const remedy = "Give text, a URL, a Blob or a ReadableStream. Put bytes in a Blob";
      throw core.failure("usage", "this is no input that wds knows", remedy);
    }
    return storage.add((input as Partial<File>).name ?? (input instanceof Blob ? "blob" : "stream"), input);
  });
  const dataset = new Dataset(await resolve(sources, settings(options), storage), options, storage, host.onWarning);
  const measure = options.batch_by || options.pack_by;
  if (measure) await dataset.loadMeasure(measure);
  return dataset;
}

/** The addresses that a brace list stands for. */
export async function expand(pattern: string, options: Options = {}): Promise<string[]> {
  await init();
  const list = core.List.resolve([pattern], settings(options), { variable() {}, entry() {}, read() {} });
  return Array.from({ length: list.length }, (_, number) => list.url(number));
}

/** On a page, a path is a URL. `new URL` would escape its braces. */
function onPage(address: string): string {
  const page = globalThis.location as Location | undefined;
  if (!page || /^[a-z][a-z0-9+.-]*:/i.test(address)) return address;
  return (address.startsWith("/") ? page.origin : new URL(".", page.href).href) + address;
}

/** A URL object and a browser's address bar escape them. */
export function withBraces(url: string): string {
  return url.replace(/%7B/gi, "{").replace(/%7D/gi, "}");
}

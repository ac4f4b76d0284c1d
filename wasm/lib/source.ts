// The bytes of one file, wherever they lie.

import { core } from "./core.js";
import { WdsError } from "./errors.js";

export const CHUNK = 1 << 20;

export type Bytes = Uint8Array<ArrayBuffer>;

export interface Source {
  /** Known by the first chunk, if at all. */
  readonly size: number | undefined;
  /** False if reaching an offset means reading all before it. Known by the first chunk. */
  readonly canSeek: boolean;
  /** It can be read only once. */
  readonly isStream?: boolean;
  /** The same bytes, where a slice of them costs nothing. */
  readonly blob?: Blob;
  /** The bytes of a range, in chunks that are not empty. They stop short at the file's end. */
  read(offset: number, length: number, signal?: AbortSignal): AsyncIterable<Bytes>;
}

export class BlobSource implements Source {
  readonly canSeek = true;

  constructor(readonly blob: Blob) {}

  get size(): number {
    return this.blob.size;
  }

  async *read(offset: number, length: number): AsyncGenerator<Bytes> {
    const end = Math.min(offset + length, this.size);
    for (let start = offset; start < end; start += CHUNK) {
      yield new Uint8Array(await this.blob.slice(start, Math.min(start + CHUNK, end)).arrayBuffer());
    }
  }
}

export class StreamSource implements Source {
  readonly size = undefined;
  readonly canSeek = false;
  readonly isStream = true;
  #isUsed = false;

  constructor(private readonly stream: ReadableStream<Uint8Array>) {}

  read(offset: number, length: number, signal?: AbortSignal): AsyncIterable<Bytes> {
    if (this.#isUsed || offset > 0) {
      throw core.failure("usage", "a stream can be read only once, from its start", "Open a Blob or a URL instead");
    }
    this.#isUsed = true;
    return within(chunksOf(this.stream, signal), 0, length);
  }
}

/** Safari cannot iterate over a stream. */
export async function* chunksOf(stream: ReadableStream<Uint8Array>, signal?: AbortSignal): AsyncGenerator<Bytes> {
  const reader = stream.getReader();
  const cancel = () => void reader.cancel().catch(() => {});
  signal?.addEventListener("abort", cancel);
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      yield next.value as Bytes;
    }
    signal?.throwIfAborted();
  } finally {
    signal?.removeEventListener("abort", cancel);
    cancel();
  }
}

/** The part of some chunks that lies in a range. */
export async function* within(chunks: AsyncIterable<Bytes>, offset: number, length: number): AsyncGenerator<Bytes> {
  let position = 0;
  for await (const chunk of chunks) {
    const part = chunk.subarray(Math.max(0, offset - position), offset + length - position);
    position += chunk.length;
    if (part.length > 0) yield part;
    if (position >= offset + length) return;
  }
}

export async function readAll(source: Source, offset: number, length: number, signal?: AbortSignal): Promise<Bytes> {
  const chunks: Bytes[] = [];
  for await (const chunk of source.read(offset, length, signal)) chunks.push(chunk);
  return inOnePiece(chunks);
}

export function inOnePiece(chunks: readonly Bytes[]): Bytes {
  if (chunks.length === 1) return chunks[0] as Bytes;
  const bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let filled = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, filled);
    filled += chunk.length;
  }
  return bytes;
}

/** A range that is being read, and that can be given up while a chunk is on its way. */
export class Reading {
  readonly #chunks: AsyncIterator<Bytes>;
  readonly #stop = new AbortController();

  constructor(source: Source, offset: number, length: number) {
    this.#chunks = source.read(offset, length, this.#stop.signal)[Symbol.asyncIterator]();
  }

  async next(): Promise<Bytes | undefined> {
    return (await this.#chunks.next()).value;
  }

  close(): void {
    this.#stop.abort();
    this.#chunks.return?.().catch(() => {});
  }
}

/** Whatever a source threw, as an error of wds. */
export function readFailure(error: unknown, address: string): WdsError {
  if (error instanceof WdsError) return core.failure(error.kind, error.problem, error.remedy, error.shard ?? address);
  const reason = error instanceof Error ? error.message : String(error);
  return core.failure("io", `cannot read it: ${reason}`, "Check that it is still there, and try again", address);
}

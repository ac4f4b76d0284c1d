// From an address to its bytes.

import { core } from "./core.js";
import { HttpSource } from "./http.js";
import { BlobSource, type Bytes, type Source, StreamSource } from "./source.js";

/** A file system, where the platform has one. */
export interface Platform {
  variable(name: string): string | undefined;
  entry(path: string): Promise<"file" | "folder" | undefined>;
  list(path: string): Promise<string[]>;
  source(path: string): Source;
}

let platform: Platform | undefined;

export function usePlatform(files: Platform): void {
  platform = files;
}

export class Storage {
  /** Bytes taken from sources so far. */
  bytesRead = 0;
  /** What the caller has handed over, by path. */
  readonly #given = new Map<string, Source>();
  readonly #versions = new Map<string, string>();

  constructor(
    private readonly request?: RequestInit,
    /** For addresses that mean nothing here. */
    private readonly urlOf?: (address: string) => string,
    /** Gets between each source and its readers. */
    private readonly around = (source: Source) => source,
  ) {}

  /** Returns the path that it got, which differs from any earlier one. */
  add(name: string, content: Blob | ReadableStream<Uint8Array>): string {
    let path = tidy(name);
    for (let copy = 2; this.#given.has(path); copy++) path = `${copy}/${tidy(name)}`;
    this.#given.set(path, content instanceof Blob ? new BlobSource(content) : new StreamSource(content));
    return path;
  }

  variable(name: string): string | undefined {
    return platform?.variable(name);
  }

  async entry(path: string): Promise<"file" | "folder" | undefined> {
    return this.#given.has(tidy(path)) ? "file" : platform?.entry(path);
  }

  async list(path: string): Promise<string[]> {
    return platform?.list(path) ?? [];
  }

  /** A source that counts what is read from it. */
  source(address: string, isWantedWhole = false): Source {
    const source = this.around(this.#find(address, isWantedWhole));
    const count = (chunk: Bytes) => (this.bytesRead += chunk.length);
    return wrapped(source, async function* (offset, length, signal) {
      for await (const chunk of source.read(offset, length, signal)) {
        count(chunk);
        yield chunk;
      }
    });
  }

  /** Whether it could not have been given: a dialogue for files takes none from a folder beside them. */
  isOutOfReach(address: string): boolean {
    const isLoose = this.#given.size > 0 && [...this.#given.keys()].every((path) => !path.includes("/"));
    return isLoose && !platform && !/^https?:/i.test(address) && !this.#given.has(fileName(address));
  }

  #find(address: string, isWantedWhole: boolean): Source {
    if (this.urlOf) return new HttpSource(this.urlOf(address), {}, this.#versions);
    const given = this.#given.get(tidy(address));
    if (given) return given;
    if (/^(https?|blob):/i.test(address)) return new HttpSource(address, this.request, this.#versions, isWantedWhole);
    if (/^(pipe:|-$|(?!file:)[a-z][a-z0-9+.-]+:\/\/)/i.test(address)) {
      return failing("unsupported", "JavaScript reads only files and http addresses", "Open it with `wds view`");
    }
    if (platform) return platform.source(address);
    // Loose files have lost their folders.
    const loose = this.#given.get(fileName(address));
    return loose ?? failing("not_found", "this file is not among those given", "Open the whole folder");
  }
}

/** The source with another way to read it. */
export function wrapped(source: Source, read: Source["read"]): Source {
  return {
    get size() {
      return source.size;
    },
    get canSeek() {
      return source.canSeek;
    },
    isStream: source.isStream,
    blob: source.blob,
    read,
  };
}

function failing(kind: string, problem: string, remedy: string): Source {
  const read = () => {
    throw core.failure(kind, problem, remedy);
  };
  return { size: undefined, canSeek: true, read };
}

function fileName(address: string): string {
  return address.slice(address.lastIndexOf("/") + 1);
}

/** Without `.` and `..`. */
function tidy(path: string): string {
  const parts: string[] = [];
  for (const part of path.split("/")) {
    if (part === ".." && parts.length > 0) parts.pop();
    else if (part !== ".") parts.push(part);
  }
  return parts.join("/");
}

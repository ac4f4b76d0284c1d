// The package in Node, where paths can be read too.

import { type FileHandle, open, readdir, readFile, stat } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { core, loadWasmWith } from "./core.js";
import { type Bytes, CHUNK, type Source } from "./source.js";
import { usePlatform } from "./storage.js";

export * from "./index.js";

class FileSource implements Source {
  size: number | undefined;
  readonly canSeek = true;
  #version: string | undefined;

  constructor(private readonly path: string) {}

  async *read(offset: number, length: number): AsyncGenerator<Bytes> {
    for (let position = offset; position < Math.min(offset + length, this.size ?? Infinity); ) {
      const chunk = await this.#chunk(position, Math.min(CHUNK, offset + length - position));
      if (chunk.length === 0) return;
      position += chunk.length;
      yield chunk;
    }
  }

  /** The file is open only meanwhile, since a scan may never be continued. */
  async #chunk(position: number, length: number): Promise<Bytes> {
    const file = await this.#open();
    try {
      const facts = await file.stat();
      if (!facts.isFile()) throw core.failure("usage", "this is no regular file", "Open a ReadableStream of it");
      const version = `${facts.ino} ${facts.size} ${facts.mtimeMs}`;
      if ((this.#version ??= version) !== version) {
        throw core.failure("io", "the file changed while it was read", "Open it again");
      }
      this.size = facts.size;
      const buffer = Buffer.allocUnsafeSlow(Math.max(1, Math.min(length, facts.size - position)));
      const { bytesRead } = await file.read({ buffer, position });
      return new Uint8Array(buffer.buffer as ArrayBuffer, 0, bytesRead);
    } finally {
      await file.close();
    }
  }

  async #open(): Promise<FileHandle> {
    try {
      return await open(this.path.startsWith("file:") ? fileURLToPath(this.path) : this.path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
      const remedy = "Check the spelling, the range of numbers and the working folder";
      throw core.failure("not_found", "there is no such file", remedy);
    }
  }
}

loadWasmWith((url) => readFile(url));
usePlatform({
  variable: (name) => process.env[name],
  entry: (path) =>
    stat(path).then(
      (facts) => (facts.isDirectory() ? "folder" : "file"),
      () => undefined,
    ),
  list: (path) => readdir(path),
  source: (path) => new FileSource(path),
});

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

  constructor(private readonly path: string) {}

  async *read(offset: number, length: number): AsyncGenerator<Bytes> {
    const file = await this.#open();
    try {
      const facts = await file.stat();
      if (!facts.isFile()) throw core.failure("usage", "this is no regular file", "Open a ReadableStream of it");
      this.size = facts.size;
      const end = Math.min(offset + length, facts.size);
      for (let position = offset; position < end; ) {
        const buffer = Buffer.allocUnsafeSlow(Math.min(CHUNK, end - position));
        const { bytesRead } = await file.read({ buffer, position });
        if (bytesRead === 0) return;
        position += bytesRead;
        yield new Uint8Array(buffer.buffer as ArrayBuffer, 0, bytesRead);
      }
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

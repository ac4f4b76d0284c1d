// Samples as JSON Lines for `wds select --keys`. That format holds any key exactly, which a text file does not.

import { core } from "../../lib/core.js";
import type { KeyFile } from "../protocol.js";
import type { Library } from "./library.js";
import { type Located, Stored } from "./listing.js";

export async function keyFileOf(library: Library, samples: AsyncIterable<Located>): Promise<KeyFile> {
  const [all, hasNumbers] = [new Stored(library, library.scope(undefined)), library.dataset.counts !== undefined];
  const lines: string[] = [];
  for await (const sample of samples) {
    const { entry } = sample;
    if (!hasNumbers && (!entry || entry.keyHex)) {
      const problem = `sample ${sample.index} of ${library.name(sample.shard)} has no key that a text can hold`;
      throw core.failure("usage", problem, "Open a manifest, whose samples have numbers");
    }
    lines.push(
      `${JSON.stringify({ key: entry?.key, number: hasNumbers ? all.knownPositionOf(sample) : undefined })}\n`,
    );
  }
  return { blob: new Blob(lines), count: lines.length, hasNumbers };
}

// Checks one shard of a dataset, with all that a view adds to it.

import type { Context } from "./context.js";
import type { core } from "./core.js";
import { causeOf, type Finding, WdsError } from "./errors.js";
import { Scanner } from "./scanner.js";

export async function checkShard(
  context: Context,
  checker: core.Checker,
  number: number,
  signal?: AbortSignal,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const note = (error: unknown): undefined => {
    if (!(error instanceof WdsError)) throw error;
    findings.push({ ...causeOf(error), severity: "error", count: 1 });
  };
  for (const [place, layer] of context.layers(number).entries()) {
    // Without its selection, the file can still be checked whole.
    const [url, selection] = [layer.list.url(number), await layer.selection(number).catch(note)];
    const scan = checker.scan(layer.list, number, false, selection);
    const scanner = new Scanner(scan, context.storage.source(url), url, true);
    try {
      do signal?.throwIfAborted();
      while (await scanner.step());
      signal?.throwIfAborted();
      findings.push(...(await layer.judge(checker, number, scan, place === 0)));
    } finally {
      scanner.close();
    }
  }
  for (const address of context.list.measureFiles(number)) {
    await context
      .readOrNothing(address)
      .then((content) => context.list.numbers(number, address, content))
      .catch(note);
  }
  return findings;
}

// From what the user gave to a dataset.

import { core, init, settings } from "../../lib/core.js";
import { Dataset } from "../../lib/dataset.js";
import type { Options, WdsError } from "../../lib/index.js";
import { openIn, withBraces } from "../../lib/open.js";
import { Storage } from "../../lib/storage.js";
import type { Opening, Overview } from "../protocol.js";
import { pickSources } from "./picking.js";
import { Watch } from "./watch.js";

export interface Opened {
  dataset: Dataset;
  overview: Overview;
  isOnThisMachine: boolean;
  watch: Watch;
}

/** Findings are asked for when they are shown. */
const onWarning = () => {};

export async function openDataset(opening: Opening): Promise<Opened> {
  await init();
  const watch = new Watch(opening.patience, opening.kind === "served" ? withoutCommand : undefined);
  const described = (dataset: Dataset, sources: string[], options: Options, notes: string[] = []): Opened => {
    const title = sources.length === 1 ? String(sources[0]) : `${sources[0]} and ${sources.length - 1} more`;
    const { shardCount, sampleCount, measures } = dataset;
    const overview = { title, sources, notes, shardCount, sampleCount, measures, options };
    return { dataset, overview, watch, isOnThisMachine: opening.kind === "files" };
  };
  if (opening.kind === "served") {
    const { sources, list, options } = await (await fetch("dataset.json")).json();
    const urlOf = (name: string) => new URL(`file?${new URLSearchParams({ name })}`, location.href).href;
    const storage = new Storage(undefined, urlOf, watch.around);
    return described(
      new Dataset(core.List.takeOver(list, settings(options)), options, storage, onWarning),
      sources,
      options,
    );
  }
  const [{ options }, storage] = [opening, new Storage(undefined, undefined, watch.around)];
  if (opening.kind === "address") {
    const address = await checked(withBraces(opening.address.replace(/^(["'`])(.*)\1$/, "$2")));
    return described(await openIn(storage, address, options, { onWarning }), [core.redact(address)], options);
  }
  const files = opening.files.toSorted(([one], [other]) => (one < other ? -1 : 1));
  const { sources, notes } = await pickSources(files, options);
  const dataset = await openIn(storage, sources, options, { files, onWarning });
  if (storage.isOutOfReach(dataset.url(0))) {
    notes.push("The shards that this names are not among the chosen files. Choose the whole folder instead.");
  }
  return described(dataset, sources, options, notes);
}

/** Refuses the usual slips, each with its own remedy. */
async function checked(address: string): Promise<string> {
  if (/^(localhost|www\.[^/]+|[\d.]{7,}|[\w.-]+:\d+)(:\d+)?\//i.test(address)) {
    throw core.failure("usage", "this address lacks its beginning", "Begin with http:// or https://");
  }
  const hasScheme = /^[a-z][a-z0-9+.-]+:/i.test(address);
  const isLocal = /^(file:|~|[a-z]:[\\/])/i.test(address) || (!hasScheme && !(await isOnThisSite(address)));
  if (!isLocal) return address;
  const remedy = "Choose the file or its folder, or name it to `wds view`";
  throw core.failure("usage", "a web page cannot open a path on your machine", remedy);
}

async function isOnThisSite(path: string): Promise<boolean> {
  const [first] = path.includes("{")
    ? [core.List.resolve([path], [], { variable() {}, entry() {}, read() {} }).url(0)]
    : [path];
  const answer = await fetch(first, { method: "HEAD", signal: AbortSignal.timeout(5000) }).catch(() => undefined);
  return answer?.status !== 404;
}

function withoutCommand(error: WdsError): WdsError {
  if (!error.problem?.startsWith("cannot reach the server")) return error;
  return core.failure(
    "io",
    "the command wds view is no longer running",
    "Start it again, and open the address that it prints",
  );
}

// From what the user gave to a dataset.

import { core, init, settings } from "../../lib/core.js";
import { Dataset } from "../../lib/dataset.js";
import { type Options, open, WdsError } from "../../lib/index.js";
import { withBraces } from "../../lib/open.js";
import { Storage } from "../../lib/storage.js";
import type { Opening, Overview } from "../protocol.js";

/** A folder of loose samples can hold any number of JSON files. */
const MOST_MANIFESTS = 100;

export interface Opened {
  dataset: Dataset;
  overview: Overview;
  isOnThisMachine: boolean;
}

/** Findings are asked for when they are shown. */
const onWarning = () => {};

export async function openDataset(opening: Opening): Promise<Opened> {
  await init();
  const described = (dataset: Dataset, names: string[], options: Options): Opened => {
    const title = names.length === 1 ? String(names[0]) : `${names[0]} and ${names.length - 1} more`;
    const { shardCount, sampleCount, measures } = dataset;
    const overview = { title, shardCount, sampleCount, measures, options };
    return { dataset, overview, isOnThisMachine: opening.kind === "files" };
  };
  if (opening.kind === "served") {
    const { sources, list, options } = await (await fetch("dataset.json")).json();
    const storage = new Storage(
      undefined,
      (name) => new URL(`file?${new URLSearchParams({ name })}`, location.href).href,
    );
    return described(
      new Dataset(core.List.takeOver(list, settings(options)), options, storage, onWarning),
      sources,
      options,
    );
  }
  const { options } = opening;
  if (opening.kind === "address") {
    const address = withBraces(opening.address);
    return described(await open(address, options, { onWarning }), [core.redact(address)], options);
  }
  const files = opening.files.toSorted(([one], [other]) => (one < other ? -1 : 1));
  const sources = await pickSources(files, options);
  return described(await open(sources, options, { files, onWarning }), sources, options);
}

/** The manifests among some files, and the shards that none of them names. */
async function pickSources(files: [string, Blob][], options: Options): Promise<string[]> {
  const paths = files.map(([path]) => path).filter((path) => !/(^|\/)\./.test(path));
  const unnamed = new Map(paths.filter(core.isShardName).map((path) => [absolute(path), path]));
  if (unnamed.size === 0) {
    if (paths.length > 0 && !paths.some((path) => path.includes("/"))) return paths;
    const problem = "this folder holds no file with a name such as *.tar or *.tar.gz";
    throw core.failure("not_found", problem, "Open the folder with the shards, or pack this one with `wds create`");
  }
  const isOwn = (path: string) => path.endsWith("manifest.json");
  const others = paths.filter((path) => path.endsWith(".json") && !isOwn(path) && !path.endsWith("_stats.json"));
  const manifests: string[] = [];
  for (const path of [...paths.filter(isOwn), ...others].slice(0, MOST_MANIFESTS)) {
    // A folder stands for all that is stored in it, whatever views lie there too.
    if (path.includes("/") && (await isView(files, path))) continue;
    const dataset = await open(path, options, { files }).catch((error) => {
      if (isOwn(path) || !(error instanceof WdsError)) throw error;
    });
    const named = Array.from({ length: dataset?.shardCount ?? 0 }, (_, shard) => absolute(dataset?.url(shard) ?? ""));
    if (named.filter((shard) => unnamed.delete(shard)).length > 0) manifests.push(path);
  }
  return [...manifests, ...unnamed.values()];
}

async function isView(files: [string, Blob][], path: string): Promise<boolean> {
  const start = files.find(([other]) => other === path)?.[1].slice(0, 100);
  return (await start?.text())?.includes('"wds-view"') ?? false;
}

function absolute(path: string): string {
  return new URL(path.split("/").map(encodeURIComponent).join("/"), "file:///").pathname;
}

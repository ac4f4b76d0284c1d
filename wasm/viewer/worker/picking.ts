// Which of the files that the user has given are sources.

import { core } from "../../lib/core.js";
import { type Options, open, WdsError } from "../../lib/index.js";

/** A folder of loose samples can hold any number of JSON files. */
const MOST_MANIFESTS = 100;
const MOST_NAMED = 3;
/** Those of gzip, zstd and tar. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: gzip's signature has one
const SIGNATURE = /^(\x1f\x8b|\x28\xb5\x2f\xfd|.{257}ustar)/s;

type Files = [path: string, file: Blob][];

/** The manifests among some files, and the shards that none of them names. The notes say what is left out. */
export async function pickSources(files: Files, options: Options): Promise<{ sources: string[]; notes: string[] }> {
  const visible = new Map(files.filter(([path]) => !path.includes("/.")));
  const paths = [...visible.keys()];
  const isLoose = !paths.some((path) => path.includes("/"));
  const unnamed = new Map<string, string>();
  for (const [path, file] of visible) {
    const mayBeOne = (isLoose || path.includes(".tar")) && !path.endsWith(".json");
    if (core.isShardName(path) || (mayBeOne && (await looksLikeShard(file)))) unnamed.set(absolute(path), path);
  }
  if (unnamed.size === 0) {
    if (paths.length > 0 && isLoose) return { sources: paths, notes: [] };
    const problem = "this folder holds no file with a name such as *.tar or *.tar.gz";
    throw core.failure("not_found", problem, "Open the folder with the shards, or pack this one with `wds create`");
  }
  const shards = new Set(unnamed.values());
  const isOwn = (path: string) => path.endsWith("manifest.json");
  const others = paths.filter((path) => path.endsWith(".json") && !isOwn(path) && !path.endsWith("_stats.json"));
  const [manifests, overlapping, claimed] = [[] as string[], [] as string[], new Set<string>()];
  for (const path of [...paths.filter(isOwn), ...others].slice(0, MOST_MANIFESTS)) {
    // A folder stands for all that is stored in it, whatever views lie there too.
    if (!isLoose && (await visible.get(path)?.slice(0, 100).text())?.includes('"wds-view"')) continue;
    const dataset = await open(path, options, { files }).catch((error) => {
      if (isOwn(path) || !(error instanceof WdsError)) throw error;
    });
    const named = Array.from({ length: dataset?.shardCount ?? 0 }, (_, shard) => absolute(dataset?.url(shard) ?? ""));
    if (named.some((shard) => claimed.has(shard))) overlapping.push(path);
    else if (named.filter((shard) => unnamed.delete(shard) && claimed.add(shard)).length > 0) manifests.push(path);
  }
  const isUsed = (path: string) =>
    shards.has(path) || path.endsWith(".offsets") || [...manifests, ...overlapping].includes(path);
  const notes = [
    ...note("Left out, as no shard or manifest of these shards", isLoose ? paths.filter((path) => !isUsed(path)) : []),
    ...note("Left out, as another manifest names the same shards", overlapping),
  ];
  return { sources: [...manifests, ...unnamed.values()], notes };
}

function note(why: string, paths: string[]): string[] {
  const more = paths.length > MOST_NAMED ? `, and ${paths.length - MOST_NAMED} more` : "";
  return paths.length > 0 ? [`${why}: ${paths.slice(0, MOST_NAMED).join(", ")}${more}.`] : [];
}

async function looksLikeShard(file: Blob): Promise<boolean> {
  return SIGNATURE.test(String.fromCharCode(...new Uint8Array(await file.slice(0, 262).arrayBuffer())));
}

function absolute(path: string): string {
  return new URL(path.split("/").map(encodeURIComponent).join("/"), "file:///").pathname;
}

// Finds a sample by its key, its number or a byte offset.

import { core } from "../../lib/core.js";
import type { Spot, Target } from "../protocol.js";
import type { Library } from "./library.js";
import { Stored } from "./listing.js";
import { breathe } from "./pace.js";

const KEYS_AT_ONCE = 2000;

function missed(problem: string, remedy: string): never {
  throw core.failure("usage", problem, remedy);
}

/** The sample, and the byte in it if an offset was given. */
export async function jump(
  library: Library,
  { by, value, shard }: Target,
  signal: AbortSignal,
): Promise<{ spot: Spot; byte?: number }> {
  const quoted = /\boffset:? ([\d,_]*\d)/i.exec(value)?.[1];
  if (quoted || by === "offset") {
    const byte = wholeNumber(quoted ?? value);
    return { spot: await atOffset(library, shardIn(library, value) ?? shard, byte, signal), byte };
  }
  if (by === "key") return { spot: await withKey(library, shard, value, signal) };
  const number = wholeNumber(value);
  const listing = new Stored(library, library.scope(shard));
  const [found] = await listing.slice(number, number + 1, signal);
  return found
    ? { spot: { shard: found.shard, index: found.index } }
    : missed(`there is no sample ${number} among the ${listing.extent().known} shown`, "Count from 0");
}

function wholeNumber(text: string): number {
  const number = Number(text.replace(/[\s,_]/g, "") || Number.NaN);
  return Number.isSafeInteger(number) && number >= 0
    ? number
    : missed(`"${text}" is no whole number, 0 or more`, "Give digits only");
}

/** The shard that a pasted message names, as in "train-000412.tar: offset…" or "shard 412, offset…". */
function shardIn(library: Library, message: string): number | undefined {
  const fileName = (address: string) => address.replace(/\?.*/, "").split("/").at(-1) ?? "";
  const [named, numbered] = [/(\S+): offset/.exec(message)?.[1], /\bshard (\d+)/i.exec(message)?.[1]];
  if (!named && !numbered) return undefined;
  const { dataset } = library;
  const addresses = Array.from({ length: dataset.shardCount }, (_, number) => dataset.url(number));
  const tests = named
    ? [
        (address: string) => address.endsWith(named) || named.endsWith(address),
        (address: string) => fileName(address) === fileName(named),
      ]
    : [(address: string) => Number(/(\d+)\D*$/.exec(fileName(address))?.[1]) === Number(numbered)];
  const found = tests.map((test) => addresses.findIndex(test)).find((number) => number >= 0);
  if (found !== undefined) return found;
  if (numbered && Number(numbered) < addresses.length) return Number(numbered);
  return missed(
    `${named ?? `shard ${numbered}`} is not among these shards`,
    "Open that shard, or give only the offset",
  );
}

async function atOffset(
  library: Library,
  number: number | undefined,
  offset: number,
  signal: AbortSignal,
): Promise<Spot> {
  if (number === undefined && library.dataset.shardCount > 1) {
    missed("an offset counts within one shard", 'Choose the shard first, or write "shard 3, offset 1024"');
  }
  const shard = library.use(number ?? 0);
  await shard.entries(0, 1, signal);
  if (!shard.compression && offset > (shard.size ?? Infinity)) {
    missed(`offset ${offset} lies past the shard's end, at ${shard.size}`, "Check the shard and the offset");
  }
  const entry = (await shard.entryAt(offset, signal)) ?? missed("this shard has no sample", "See the findings");
  return { shard: shard.number, index: entry.index };
}

/** A member's name will do too. */
async function withKey(library: Library, within: number | undefined, key: string, signal: AbortSignal): Promise<Spot> {
  const { first, end } = library.scope(within);
  for (let number = first; number < end; number++) {
    for (let index = 0; ; await breathe()) {
      const shard = library.use(number);
      const entries = await shard.entries(
        index,
        Math.min(index + KEYS_AT_ONCE, Math.max(index + 1, shard.listed)),
        signal,
      );
      const found = entries.find(
        (entry) =>
          entry.key === key ||
          (key.startsWith(entry.key) &&
            entry.fields.some(({ name }) => `.${name}` === key.slice(entry.key.length).toLowerCase())),
      );
      if (found) return { shard: number, index: found.index };
      if (entries.length === 0) break;
      index += entries.length;
    }
  }
  const where = within === undefined ? "" : " in this shard";
  return missed(`no sample${where} has the key "${key}"`, "Give the whole key, with its folders, or search for a part");
}

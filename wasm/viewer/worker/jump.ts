// Finds a sample by its key, its number or a byte offset.

import { core } from "../../lib/core.js";
import type { Landing, Spot, Target } from "../protocol.js";
import type { Library } from "./library.js";
import { Stored } from "./listing.js";
import { breathe } from "./pace.js";
import { type Pasted, readPasted } from "./pasted.js";

const KEYS_AT_ONCE = 2000;

function missed(problem: string, remedy: string): never {
  throw core.failure("usage", problem, remedy);
}

export async function jump(library: Library, target: Target, signal: AbortSignal): Promise<Landing> {
  const { spot, shard = spot?.shard, byte, pasted } = await find(library, target, signal);
  // All shards stay in view, unless one was chosen or the sample's place among all is not known.
  const amongAll = spot && new Stored(library, library.scope(undefined)).knownPositionOf(spot);
  const showsAll = library.dataset.shardCount === 1 || (amongAll !== undefined && target.shard === undefined);
  return { spot, byte, pasted, shard: showsAll ? undefined : shard, position: showsAll ? amongAll : spot?.index };
}

async function find(
  library: Library,
  { by, value, shard, of }: Target,
  signal: AbortSignal,
): Promise<Partial<Landing>> {
  const { dataset } = library;
  const addresses = () => Array.from({ length: dataset.shardCount }, (_, number) => core.redact(dataset.url(number)));
  const pasted = readPasted(value, addresses);
  if (pasted)
    return { ...(await ofMessage(library, pasted, shard, signal)), pasted: pasted.hasOtherFolder ? "name" : "path" };
  const spoken = /^shard (\d+),? offset:? ([\d,_]+)$/i.exec(value);
  if (spoken)
    return atOffset(library, numbered(addresses(), Number(spoken[1])), wholeNumber(spoken[2] as string), signal);
  if (by === "offset") return atOffset(library, of ?? shard, wholeNumber(value.replace(/^offset/i, "")), signal);
  if (by === "key") return { spot: await withKey(library, shard, value, signal) };
  const number = wholeNumber(value);
  const listing = new Stored(library, library.scope(shard));
  const [found] = await listing.slice(number, number + 1, signal);
  return found
    ? { spot: { shard: found.shard, index: found.index } }
    : missed(`there is no sample ${number} among the ${listing.extent().known} shown`, "Count from 0");
}

async function ofMessage(
  library: Library,
  { shards, offset, member, isOfWholeShard }: Pasted,
  chosen: number | undefined,
  signal: AbortSignal,
): Promise<Partial<Landing>> {
  const [first, second] = shards.includes(chosen ?? -1) ? [chosen] : shards;
  if (first === undefined)
    missed("this message names none of these shards", "Open the shard that it names, or give only the offset");
  if (second !== undefined) {
    const problem = `it cannot be told which of ${shards.length} shards this message names, such as ${library.name(first)} and ${library.name(second)}`;
    missed(problem, "Choose the shard in the list, and paste it again");
  }
  if (offset === undefined || isOfWholeShard) {
    await library.use(first).entries(0, 1, signal);
    return { shard: first };
  }
  const found = await atOffset(library, first, wholeNumber(offset), signal);
  const [entry] = found.spot ? await library.use(first).entries(found.spot.index, found.spot.index + 1, signal) : [];
  // Damage can hide a member, but a whole sample of another name belongs to another shard.
  const isStranger = member && entry?.fields.length && !member.includes(entry.key);
  if (isStranger && !library.use(first).findings.some((finding) => finding.offset === found.byte)) {
    const problem = `the message names ${member}, but ${library.name(first)} has the sample ${entry.key} at that offset`;
    missed(problem, "Open the very shard that the job read");
  }
  return found;
}

function wholeNumber(text: string): number {
  const number = Number(text.replace(/[\s,_]/g, "") || Number.NaN);
  return Number.isSafeInteger(number) && number >= 0
    ? number
    : missed(`"${text}" is no whole number, 0 or more`, "Give digits only");
}

/** The shard whose name ends in this number, or else the one at that place in the list. */
function numbered(addresses: string[], number: number): number {
  const ending = (address: string) => Number(/(\d+)[^\d/]*$/.exec(address.replace(/\?.*/, ""))?.[1]);
  const [found, other] = [...addresses.keys()].filter((shard) => ending(addresses[shard] as string) === number);
  if (other !== undefined)
    missed(`several shards have the number ${number}`, "Choose one in the list, and give only the offset");
  return (
    found ??
    (number < addresses.length ? number : missed(`shard ${number} is not among these shards`, "Open that shard"))
  );
}

async function atOffset(
  library: Library,
  number: number | undefined,
  offset: number,
  signal: AbortSignal,
): Promise<Partial<Landing>> {
  if (number === undefined && library.dataset.shardCount > 1) {
    missed("an offset counts within one shard", 'Choose the shard first, or write "shard 3, offset 1024"');
  }
  const shard = library.use(number ?? 0);
  await shard.entries(0, 1, signal);
  if (!shard.compression && offset > (shard.size ?? Infinity)) {
    missed(`offset ${offset} lies past the shard's end, at ${shard.size}`, "Check the shard and the offset");
  }
  const entry = await shard.entryAt(offset, signal);
  return entry ? { spot: { shard: shard.number, index: entry.index }, byte: offset } : { shard: shard.number };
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

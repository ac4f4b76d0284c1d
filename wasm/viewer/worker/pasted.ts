// Reads an error message that the user has pasted, alone or in a log, and finds the shard that it names.

import { core } from "../../lib/core.js";

/** What begins a message in the output of the command, of Python and of C++. */
const MARKER = /(\w*(?:error|exception|warning)|what\(\)):\s/gi;
const OFFSET = /\boffset:? ([\d,_]*\d)/i;

export interface Pasted {
  /** The places in the list of those that fit equally well. */
  shards: number[];
  /** Only their files' names fit, and the folders differ. */
  hasOtherFolder?: boolean;
  offset: string | undefined;
  /** The one that the fault lies in, if it is spelled plainly. */
  member: string | undefined;
  /** It says that the shard is not the manifest's, which no single sample shows. */
  isOfWholeShard: boolean;
}

/** There is none if the text is no message. Of a log it takes the last error, or else the first warning. */
export function readPasted(text: string, addresses: () => string[]): Pasted | undefined {
  const [lead = "", ...rest] = text.split(MARKER);
  if (rest.length === 0 && !/\S: \S/.test(lead)) return undefined;
  const [errors, others] = [[] as string[], [] as string[]];
  for (let at = 0; at < rest.length; at += 2)
    (/warning/i.test(rest[at] as string) ? others : errors).push(rest[at + 1] as string);
  const paths = addresses().map((address) => partsOf(pathIn(address)));
  // An error that names another shard must not lead to an earlier warning.
  const naming = errors.reverse().filter((message) => wordsOf(message).some(core.isShardName));
  for (const message of naming.length > 0 ? naming : [...errors, ...others, lead]) {
    const named = firstPathIn(wordsOf(message), paths);
    const shards = bestFitting(named, paths);
    if (shards.length === 0) continue;
    const member = /(?<!after )member "([ !#-[\]-~]{1,290})":/.exec(message)?.[1];
    const [folder, own] = [named[1], paths[shards[0] as number]?.[1]];
    const hasOtherFolder = Boolean(folder && own && folder !== own);
    const [offset, isOfWholeShard] = [OFFSET.exec(message)?.[1], message.includes("shard has changed")];
    return { shards, hasOtherFolder, offset, member, isOfWholeShard };
  }
  const isMessage = rest.length > 0 || lead.includes(": offset ") || wordsOf(lead).some(core.isShardName);
  return isMessage ? { shards: [], offset: undefined, member: undefined, isOfWholeShard: false } : undefined;
}

function firstPathIn(words: string[], paths: string[][]): string[] {
  const names = new Set(paths.map(([name]) => name));
  return words.map(partsOf).find(([name], at) => names.has(name) || core.isShardName(words[at] as string)) ?? [];
}

/** The shards that share the longest ending with a path. */
function bestFitting(named: string[], paths: string[][]): number[] {
  const fits = paths.map((path) => {
    const differing = path.findIndex((part, at) => part !== named[at]);
    return differing < 0 ? path.length + Number(path.length === named.length) : differing;
  });
  const best = fits.reduce((most, fit) => Math.max(most, fit), 1);
  return [...fits.keys()].filter((shard) => fits[shard] === best);
}

/** Of a command, the word that names its shard. */
function pathIn(address: string): string {
  const words = wordsOf(address);
  return words.findLast(core.isShardName) ?? words.findLast((word) => /\d/.test(word)) ?? address;
}

/** Without quotes, a final colon, or the query of a URL. */
function wordsOf(text: string): string[] {
  return text.split(/[\s"'<]+/).map((word) => word.replace(/\?.*|[:,;)]+$/g, ""));
}

/** From the file's name outward. */
function partsOf(path: string): string[] {
  return path.split(/[/\\]/).reverse();
}

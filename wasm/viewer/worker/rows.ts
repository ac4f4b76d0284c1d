// Samples as tiles and tables show them.

import type { Entry, Wanted } from "../../lib/index.js";
import type { Cell, Row } from "../protocol.js";
import { parseJson } from "./json.js";
import { isPicture, isTextual, kindOf, textOf } from "./kinds.js";
import { type Library, printable } from "./library.js";
import type { Located } from "./listing.js";

const PREVIEW_LETTERS = 300;
const MOST_READ = 16 << 10;
/** A caption can be taken only from a whole one. */
const MOST_JSON = 256 << 10;
const MOST_PREVIEWS = 12;
const CAPTION_KEYS = ["caption", "text", "txt", "prompt", "title", "sentence", "description"];

export async function rowsOf(library: Library, samples: Located[], signal: AbortSignal): Promise<Row[]> {
  const rows: Row[] = [];
  while (rows.length < samples.length) {
    const rest = samples.slice(rows.length);
    const shard = (rest[0] as Located).shard;
    const other = rest.findIndex((sample) => sample.shard !== shard);
    const run = rest.slice(0, other < 0 ? undefined : other);
    const wanted = run.flatMap(({ entry }) => (entry ? previewsOf(entry) : []));
    const payloads = await library.use(shard).payloads.read(wanted, signal);
    const texts = new Map(wanted.map(({ field }, at) => [field, textOf(field.name, payloads[at] as Uint8Array)]));
    rows.push(
      ...run.map((sample) => rowOf(library, sample, sample.entry?.fields.map((field) => texts.get(field)) ?? [])),
    );
  }
  return rows;
}

function previewsOf(entry: Entry): Wanted[] {
  const texts = entry.fields.filter(({ name }) => isTextual(name)).slice(0, MOST_PREVIEWS);
  return texts.map((field) => ({ entry, field, length: kindOf(field.name) === "json" ? MOST_JSON : MOST_READ }));
}

function rowOf(library: Library, { shard, index, entry }: Located, texts: (string | undefined)[]): Row {
  const fields = entry?.fields ?? [];
  const cells = fields.map(({ name, size, offset }, at): Cell => {
    return { name: printable(name), size, offset, preview: texts[at]?.slice(0, PREVIEW_LETTERS) };
  });
  const first = (test: (name: string) => boolean) => fields.findIndex(({ name }) => test(name));
  const still = first((name) => kindOf(name) === "image");
  const picture = still < 0 ? first(isPicture) : still;
  const caption =
    texts[first((name) => kindOf(name) === "text")] ?? captionIn(texts[first((name) => kindOf(name) === "json")]);
  return {
    shard,
    index,
    key: entry && printable(entry.key, entry.keyHex),
    offset: entry?.offset,
    label: entry?.label && library.shown(entry.label),
    caption: caption?.slice(0, PREVIEW_LETTERS),
    cells,
    shardName: library.name(shard),
    isStale: library.seen(shard)?.findings.some(({ kind }) => kind === "changed") ?? false,
    picture: picture < 0 ? undefined : picture,
  };
}

function captionIn(json: string | undefined): string | undefined {
  try {
    const value = parseJson(json ?? "{}") as Map<string, string>;
    return CAPTION_KEYS.map((key) => value.get(key)).find((caption) => typeof caption === "string");
  } catch {
    return undefined;
  }
}

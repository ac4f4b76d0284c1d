// A field's bytes, decoded for the sample page.

import { decode as decodeMessagePack } from "@msgpack/msgpack";
import { someArrays } from "../../lib/fields.js";
import { type Entry, type Field, type Shard, unwrap, WdsError } from "../../lib/index.js";
import type { Content, Media } from "../protocol.js";
import { asTree, parseJson } from "./json.js";
import { DECODING, type Kind, kindOf, type Medium, mediumOf } from "./kinds.js";

/** More is fetched only when the user asks. */
const LARGE = 32 << 20;
const TEXT_PAGE = 64 << 10;
const HEX_PAGE = 1 << 10;

export class Payload {
  constructor(
    private readonly shard: Shard,
    private readonly entry: Entry,
    private readonly field: Field,
    private readonly signal: AbortSignal,
  ) {}

  /** As it is stored, under a type that no browser renders. */
  blob(): Promise<Blob> {
    return this.shard.payloads.blob(this.entry, this.field, "application/octet-stream", this.signal);
  }

  /** `pages` is how much of a text or a dump to give. From 2 on, a large payload is fetched too. */
  async content(pages: number, isOnThisMachine: boolean): Promise<Content> {
    const { name, size } = this.field;
    const isWrapped = name.endsWith(".gz");
    const named = kindOf(name);
    const kind = named === "bytes" && !isWrapped ? await this.#sniff() : named;
    const isFree = isOnThisMachine && !this.shard.compression && (kind === "video" || kind === "audio");
    const needsAll = isWrapped || !["text", "integer", "bytes", "pickle"].includes(kind);
    if (needsAll && size > LARGE && pages < 2 && !isFree) return { kind: "large" };
    if (kind === "image" || kind === "audio" || kind === "video" || kind === "svg") return this.media(kind);
    let bytes = await this.#bytes(needsAll ? size : pages * TEXT_PAGE + 1);
    try {
      bytes = unwrap(name, bytes, DECODING);
      return decoded(name.replace(/\.gz$/, ""), kind, bytes, pages);
    } catch (error) {
      const problem = error instanceof WdsError ? error.problem : (error as Error).message;
      const note = `This cannot be decoded: ${problem}.`;
      return { ...(looksLikeText(bytes) ? text(bytes, pages) : hex(bytes, pages)), note };
    }
  }

  async media(kind: Medium): Promise<Media> {
    const { name, size } = this.field;
    if (kind !== "svg" && !name.endsWith(".gz")) return { kind, blob: await this.blob() };
    const bytes = unwrap(name, await this.#bytes(size), DECODING);
    return kind === "svg"
      ? { kind, text: new TextDecoder().decode(bytes) }
      : { kind, blob: new Blob([bytes], { type: "application/octet-stream" }) };
  }

  async dump(pages: number): Promise<Content> {
    return hex(await this.#bytes(pages * HEX_PAGE + 1), pages);
  }

  async #bytes(length: number): Promise<Uint8Array> {
    const [bytes] = await this.shard.payloads.read([{ entry: this.entry, field: this.field, length }], this.signal);
    return bytes as Uint8Array;
  }

  async #sniff(): Promise<Kind> {
    return mediumOf(await this.#bytes(16)) ?? "bytes";
  }
}

function decoded(name: string, kind: Kind, bytes: Uint8Array, pages: number): Content {
  switch (kind) {
    case "json":
      return { kind: "tree", value: parseJson(new TextDecoder().decode(bytes)) };
    case "msgpack":
      return { kind: "tree", value: asTree(decodeMessagePack(bytes.slice(), { useBigInt64: true })) };
    case "npy":
    case "npz":
    case "ten":
      return { kind: "arrays", arrays: someArrays(name, bytes, DECODING, true) };
    case "pickle":
      return { ...hex(bytes, pages), note: "A pickle is never loaded, since it could run any code." };
    default:
      return kind !== "bytes" || looksLikeText(bytes) ? text(bytes, pages) : hex(bytes, pages);
  }
}

function looksLikeText(bytes: Uint8Array): boolean {
  const start = new TextDecoder().decode(bytes.subarray(0, 2048), { stream: true });
  return !/[\ufffd]|[^\P{Cc}\t\n\r]/u.test(start);
}

function text(bytes: Uint8Array, pages: number): Content {
  const isCut = bytes.length > pages * TEXT_PAGE;
  return {
    kind: "text",
    text: new TextDecoder().decode(bytes.subarray(0, pages * TEXT_PAGE), { stream: isCut }),
    isCut,
  };
}

function hex(bytes: Uint8Array, pages: number): Content {
  return { kind: "hex", bytes: bytes.slice(0, pages * HEX_PAGE), isCut: bytes.length > pages * HEX_PAGE };
}

// What a field is likely to be, by its name or its first bytes.

import { core } from "../../lib/core.js";
import { type Codec, codecOf, unwrap } from "../../lib/index.js";

/** A `.gz` field or a `.npz` may expand to so much. */
export const DECODING = { max_member_size: 256 << 20 };

export type Medium = "image" | "audio" | "video" | "svg";

const SUFFIXES: Record<Medium | "text", string> = {
  image: "jpg jpeg jfif png apng gif webp avif bmp ico img image",
  svg: "svg",
  audio: "wav flac mp3 ogg oga opus m4a aac",
  video: "mp4 m4v webm mov mkv ogv",
  text: "md csv tsv xml yaml yml jsonl srt vtt caption label language_id",
};

const SIGNATURES: [RegExp, Medium][] = [
  [/^(\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|....ftypavif)/s, "image"],
  [/^(RIFF....WAVE|fLaC|OggS|ID3|....ftypM4A)/s, "audio"],
  // biome-ignore lint/suspicious/noControlCharactersInRegex: Matroska's signature has one
  [/^(....ftyp|\x1aE\xdf\xa3)/s, "video"],
];

export type Kind = Medium | Codec;

const known = new Map<string, Kind>();

export function kindOf(field: string): Kind {
  let kind = known.get(field);
  if (!kind) {
    const suffix = core.suffixOf(field);
    const listed = Object.entries(SUFFIXES).find(([, suffixes]) => suffixes.split(" ").includes(suffix));
    kind = (listed?.[0] as Kind | undefined) ?? codecOf(field);
    if (known.size > 1000) known.clear();
    known.set(field, kind);
  }
  return kind;
}

export function mediumOf(start: Uint8Array): Medium | undefined {
  const text = String.fromCharCode(...start.subarray(0, 16));
  return SIGNATURES.find(([signature]) => signature.test(text))?.[1];
}

export function isTextual(field: string): boolean {
  return ["text", "json", "integer"].includes(kindOf(field));
}

export function isPicture(field: string): boolean {
  return ["image", "svg", "video"].includes(kindOf(field));
}

const decoder = new TextDecoder();

/** For searching and previews, where JSON's escapes would hide letters. None if it cannot be unwrapped. */
export function textOf(field: string, bytes: Uint8Array): string | undefined {
  try {
    const text = decoder.decode(unwrap(field, bytes, DECODING));
    const letter = (_: string, code: string) => String.fromCharCode(Number.parseInt(code, 16));
    return kindOf(field) === "json" ? text.replace(/\\u(?!00[0-7])([0-9a-f]{4})/gi, letter) : text;
  } catch {
    return undefined;
  }
}

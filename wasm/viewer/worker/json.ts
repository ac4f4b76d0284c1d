// JSON as it is written: with its order of keys, its digits, and Python's NaN and Infinity.

import type { Numeral } from "../protocol.js";

const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")|NaN|-?Infinity|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/gs;
const DEEPEST = 200;

/** Each text and number first becomes a text with a mark, which `JSON.parse` neither rounds nor sorts. */
export function parseJson(text: string): unknown {
  const marked = text.replace(TOKEN, (token, quoted) => (quoted ? `"t${token.slice(1)}` : `"n${token}"`));
  let value: unknown;
  try {
    value = JSON.parse(marked);
  } catch {
    throw new Error("it is not valid JSON");
  }
  return asTree(value, (text): string | Numeral => (text.startsWith("n") ? { digits: text.slice(1) } : text.slice(1)));
}

/** With a `Map` for each object. It throws for nesting that a message could not carry. */
export function asTree(value: unknown, ofText = (text: string): unknown => text, depth = 0): unknown {
  if (depth > DEEPEST) throw new Error("it is nested too deeply");
  if (typeof value === "string") return ofText(value);
  if (!value || typeof value !== "object" || ArrayBuffer.isView(value) || value instanceof Date) return value;
  const inner = (item: unknown) => asTree(item, ofText, depth + 1);
  if (Array.isArray(value)) return value.map(inner);
  return new Map(Object.entries(value).map(([name, item]) => [ofText(name), inner(item)]));
}

/** The text with all of JSON's escapes replaced by what they stand for. */
export function unescaped(json: string): string {
  return json.replace(/\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])/g, (escaped) => JSON.parse(`"${escaped}"`));
}

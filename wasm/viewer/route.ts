// The view lives in the address's fragment, which no server sees.

import { useEffect, useState } from "preact/hooks";
import type { Spot } from "./protocol.js";

export type Route = Readonly<Record<string, string | undefined>>;
export type Changes = Record<string, string | number | undefined>;

export const NO_JUMP: Changes = { key: undefined, number: undefined, offset: undefined, of: undefined };
export const CLOSED: Changes = { sample: undefined, byte: undefined, pasted: undefined, seat: undefined };
/** What no longer applies once other samples are listed. */
export const ANEW: Changes = { ...NO_JUMP, ...CLOSED, at: undefined };
export const UNFILTERED: Changes = { ...ANEW, q: undefined, field: undefined, label: undefined };

export function current(): Route {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function link(changes: Changes, from: Route = current()): string {
  const entries = Object.entries({ ...from, ...changes }).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(entries.map(([name, value]) => [name, String(value)]));
  return `#${String(query).replace(/%3A|%2F|%2C/g, decodeURIComponent)}`;
}

/** A passing change, such as scrolling or typing, makes no entry in the history. */
export function go(changes: Changes, { isPassing = false, from = current() } = {}): void {
  history[isPassing ? "replaceState" : "pushState"](null, "", link(changes, from));
  dispatchEvent(new Event("hashchange"));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = () => setRoute(current());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

export function numberIn(text: string | undefined): number | undefined {
  return text && /^\d+$/.test(text) ? Number(text) : undefined;
}

export function spotIn(text: string | undefined): Spot | undefined {
  const [shard, index] = (text ?? "").split(":").map(numberIn);
  return shard === undefined || index === undefined ? undefined : { shard, index };
}

export function spotText({ shard, index }: Spot): string {
  return `${shard}:${index}`;
}

// Keeps the rows that are in view at hand.

import { useEffect, useRef, useState } from "preact/hooks";
import type { Cause } from "../lib/index.js";
import type { Row } from "./protocol.js";

/** Rows this far out of view are dropped. */
const KEPT = 300;

export type Load = (first: number, end: number, signal: AbortSignal) => Promise<Row[]>;

export interface Rows {
  at(position: number): Row | undefined;
  failure: Cause | undefined;
  retry(): void;
}

export function useRows(load: Load, first: number, end: number): Rows {
  // Null stands past the end of a listing whose length was a guess.
  const rows = useRef(new Map<number, Row | null>()).current;
  const request = useRef<{ first: number; end: number; controller: AbortController }>(undefined);
  const [failure, setFailure] = useState<Cause & { first: number }>();
  const [, setArrivals] = useState(0);
  const isStuck = failure?.first === first;

  // One request at a time. Giving up each at the next scroll would show nothing while scrolling.
  useEffect(() => {
    const open = request.current;
    if (open && open.first < end && first < open.end) return;
    open?.controller.abort();
    request.current = undefined;
    const missing = Array.from({ length: end - first }, (_, at) => first + at).filter(
      (position) => !rows.has(position),
    );
    if (missing.length === 0 || isStuck) return;
    const own = { first: missing[0] as number, end: (missing.at(-1) as number) + 1, controller: new AbortController() };
    request.current = own;
    const settle = (record: () => void) => {
      if (request.current !== own) return;
      request.current = undefined;
      record();
      setArrivals((arrivals) => arrivals + 1);
    };
    const keep = (loaded: Row[]) => {
      for (const position of rows.keys()) if (position < first - KEPT || position > end + KEPT) rows.delete(position);
      const settled = loaded.length > 0 ? loaded : new Array<null>(own.end - own.first).fill(null);
      for (const [at, row] of settled.entries()) rows.set(own.first + at, row);
      setFailure(undefined);
    };
    load(own.first, own.end, own.controller.signal).then(
      (loaded) => settle(() => keep(loaded)),
      (cause: Cause) => settle(() => setFailure({ ...cause, first })),
    );
  });
  useEffect(() => () => request.current?.controller.abort(), []);

  return {
    at: (position) => rows.get(position) ?? undefined,
    failure: isStuck ? failure : undefined,
    retry: () => setFailure(undefined),
  };
}

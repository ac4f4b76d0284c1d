// JSON and MessagePack, as branches that fold.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { counted } from "./format.js";
import type { Numeral } from "./protocol.js";

const PAGE = 100;
const LONGEST_TEXT = 20_000;

export function Tree({ value }: { value: unknown }): JSX.Element {
  return <div class="tree">{isBranch(value) ? <Branches value={value} depth={0} /> : <Leaf value={value} />}</div>;
}

type Branching = unknown[] | Map<string, unknown>;

function isBranch(value: unknown): value is Branching {
  return (Array.isArray(value) || value instanceof Map) && sizeOf(value) > 0;
}

function sizeOf(value: Branching): number {
  return Array.isArray(value) ? value.length : value.size;
}

function Branches({ value, depth }: { value: Branching; depth: number }): JSX.Element {
  const [shown, setShown] = useState(PAGE);
  const entries = Array.isArray(value) ? Object.entries(value.slice(0, shown)) : [...value].slice(0, shown);
  const left = sizeOf(value) - shown;
  return (
    <>
      {entries.map(([name, inner]) =>
        isBranch(inner) ? (
          <Branch key={name} name={name} value={inner} depth={depth + 1} isAmongFew={entries.length <= 20} />
        ) : (
          <div key={name} class="leaf">
            <bdi class="name">{name}</bdi> <Leaf value={inner} />
          </div>
        ),
      )}
      {left > 0 && (
        <button type="button" class="quiet" onClick={() => setShown(shown * 4)}>
          {counted(left, "more", "more")}
        </button>
      )}
    </>
  );
}

function Branch({
  name,
  value,
  depth,
  isAmongFew,
}: {
  name: string;
  value: Branching;
  depth: number;
  isAmongFew: boolean;
}): JSX.Element {
  const [isOpen, setOpen] = useState(depth <= 2 && isAmongFew && sizeOf(value) <= 12);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <bdi class="name">{name}</bdi> <small>{counted(sizeOf(value), Array.isArray(value) ? "item" : "key")}</small>
      </summary>
      {isOpen && <Branches value={value} depth={depth} />}
    </details>
  );
}

function Leaf({ value }: { value: unknown }): JSX.Element {
  if (value instanceof Uint8Array) {
    const start = Array.from(value.subarray(0, 16), (byte) => byte.toString(16).padStart(2, "0")).join(" ");
    return <small>{`${counted(value.length, "byte")}: ${start}${value.length > 16 ? " …" : ""}`}</small>;
  }
  const { digits } = (value ?? {}) as Partial<Numeral>;
  if (digits) return <bdi class="number">{digits}</bdi>;
  const text =
    typeof value === "string" ? `"${value}"` : typeof value === "object" ? JSON.stringify(value) : String(value);
  return <bdi class={typeof value}>{text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text}</bdi>;
}

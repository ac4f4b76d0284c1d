// One sample in the grid or in the table.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Cause } from "../lib/index.js";
import { bytes, lastPart } from "./format.js";
import { useAnswer, useMediaUrl } from "./hooks.js";
import { Icon } from "./parts.js";
import type { Row } from "./protocol.js";

/** A tile that is scrolled past within this time fetches nothing. */
const PATIENCE = 40;
const SIDE = 200;

function absence({ key, shardName }: Row): string {
  return `${key === undefined ? `Not found in ${lastPart(shardName)}` : "Left out"}: see the findings`;
}

type OnFailure = (failure: Cause) => void;

export function Tile({ row, isRepeat, onFailure }: { row: Row; isRepeat: boolean; onFailure: OnFailure }): JSX.Element {
  const label = isRepeat ? "repeat" : row.isStale ? "shard has changed" : row.label;
  const names = row.cells.map(({ name }) => name).join(", ");
  return (
    <>
      <div class="picture">
        {row.picture === undefined ? (
          <span class="stand-in">{names || absence(row)}</span>
        ) : (
          <Picture row={row} cell={row.picture} onFailure={onFailure} />
        )}
        {label && <bdi class="label">{label}</bdi>}
      </div>
      <span class="key ending" title={row.key}>
        <bdi>{row.key ?? `sample ${row.index}`}</bdi>
      </span>
      <span class="caption" dir="auto">
        {row.caption ?? <small>{row.cells.map(({ name, size }) => `${name} ${bytes(size)}`).join(" · ")}</small>}
      </span>
    </>
  );
}

function Picture({ row, cell, onFailure }: { row: Row; cell: number; onFailure: OnFailure }): JSX.Element | null {
  const spot = { shard: row.shard, index: row.index };
  const {
    value: media,
    isFresh,
    failure,
  } = useAnswer(async (client, signal) => {
    await new Promise((wake) => setTimeout(wake, PATIENCE));
    return signal.aborted
      ? undefined
      : client.ask("picture", [spot, cell, SIDE * Math.min(devicePixelRatio, 2)], signal);
  }, spot);
  const url = useMediaUrl(media);
  // A fault of this one field needs no banner.
  const isOfServer = failure && !["bad_field", "limit"].includes(failure.kind);
  useEffect(() => void (isOfServer && onFailure(failure)), [failure]);
  const [isBroken, setBroken] = useState(false);
  const { name = "", size = 0 } = row.cells[cell] ?? {};
  if (isBroken || (isFresh && !media))
    return (
      <span class="stand-in">{`${name}, ${bytes(size)}${isOfServer ? ": not loaded" : isBroken || failure ? ": cannot be shown" : ""}`}</span>
    );
  if (!url) return null;
  const onError = () => setBroken(true);
  if (media?.kind === "video") return <video src={url} muted preload="metadata" onError={onError} />;
  const onLoad = ({ currentTarget: image }: { currentTarget: HTMLImageElement }) =>
    image.classList.toggle("tiny", image.naturalWidth <= 64);
  return <img src={url} alt="" decoding="async" draggable={false} onError={onError} onLoad={onLoad} />;
}

export function MarkButton({ isMarked, onToggle }: { isMarked: boolean; onToggle: () => void }): JSX.Element {
  // It lies in the link to its sample, which must not be followed.
  const toggle = (event: Event) => {
    event.preventDefault();
    onToggle();
  };
  return (
    <button type="button" class="square mark" aria-label="Mark" aria-pressed={isMarked} tabIndex={-1} onClick={toggle}>
      <Icon name="mark" />
    </button>
  );
}

/** Such a field shows more than its size in a table. */
export function isReadable(field: string): boolean {
  return widthOf(field) !== "narrow" || /(^|\.)(cls2?|class|label)$/.test(field);
}

/** Numbers need little room, and texts all that there is. */
function widthOf(field: string): string {
  if (/(^|\.)json(\.gz)?$/.test(field)) return "wide";
  return /(^|\.)(txt|text|transcript|caption|html?)(\.gz)?$/.test(field) ? "widest" : "narrow";
}

export function TableHead({ fields }: { fields: string[] }): JSX.Element {
  return (
    <div class="table-head">
      <span class="index">#</span>
      <span class="key">key</span>
      {fields.map((name) => (
        <span key={name} class={widthOf(name)}>
          {name}
        </span>
      ))}
    </div>
  );
}

export function TableRow({ row, fields, isRepeat }: { row: Row; fields: string[]; isRepeat: boolean }): JSX.Element {
  const cellOf = (field: string) => {
    const cell = row.cells.find(({ name }) => name === field);
    return (
      <span key={field} class={widthOf(field)} dir="auto">
        {cell?.preview ?? <small>{cell ? bytes(cell.size) : "–"}</small>}
      </span>
    );
  };
  return (
    <>
      <span class="index">{isRepeat ? "repeat" : row.number}</span>
      <span class="key ending" title={row.key}>
        <bdi>{row.key}</bdi>
      </span>
      {row.cells.length > 0 ? fields.map(cellOf) : <span class="wide">{absence(row)}</span>}
    </>
  );
}

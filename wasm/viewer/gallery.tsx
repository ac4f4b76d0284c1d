// Samples as a grid of tiles or as a table, with the keys that move among them.

import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useKeys } from "./hooks.js";
import { Problem } from "./parts.js";
import type { Row } from "./protocol.js";
import { go, link, spotText } from "./route.js";
import { type Load, useRows } from "./rows.js";
import { TableHead, TableRow, Tile } from "./tile.js";
import { type Geometry, useVirtual } from "./virtual.js";

const GAP = 12;
const TILE_TEXT_HEIGHT = 66;
const MOST_COLUMNS = 6;

interface Props {
  count: number;
  load: Load;
  layout: "grid" | "table";
  /** The table's columns. */
  fields: string[];
  /** The position that is to be in view, and what hears of scrolling. */
  at?: number;
  onScroll?: (position: number) => void;
  /** Whether the sample at that position is or was open, so that the keys go on from it. */
  wasOpened?: boolean;
  /** Whether a sample page lies over it. */
  isCovered: boolean;
  /** The samples from this position on only fill a batch. */
  repeatsFrom?: number;
  /** When a scan begins, rows that could not be had are asked for again. */
  isScanning?: boolean;
}

function tiles(width: number): Geometry {
  const columns = Math.max(1, Math.floor((width - GAP) / ((width < 600 ? 140 : 176) + GAP)));
  const side = Math.round((width - GAP) / columns - GAP);
  return { columns, rowHeight: Math.max(0, side) + TILE_TEXT_HEIGHT + GAP, spare: 1 };
}

export function Gallery({
  count,
  load,
  layout,
  fields,
  at,
  onScroll,
  wasOpened,
  isCovered,
  repeatsFrom = count,
  isScanning,
}: Props): JSX.Element {
  const list = useVirtual(count, layout === "grid" ? tiles : () => ({ columns: 1, rowHeight: 38, spare: 12 }));
  const { first, end, top, columns, perPage } = list;
  const rows = useRows(load, first, end);
  const [chosen, setChosen] = useState<number>();
  const told = useRef<number>(undefined);
  const isReady = end > first;

  useEffect(() => {
    if (!isReady || at === undefined || at === told.current) return;
    list.reveal(at, !isCovered);
    if (wasOpened) setChosen(at);
  }, [at, isReady]);
  useEffect(() => {
    if (!isReady || isCovered) return;
    const timer = setTimeout(() => onScroll?.((told.current = top)), 300);
    return () => clearTimeout(timer);
  }, [top]);
  useEffect(() => void (isScanning && rows.retry()), [isScanning]);

  const choose = (position: number) => {
    const within = Math.max(0, Math.min(position, count - 1));
    (document.activeElement as HTMLElement | null)?.blur();
    setChosen(within);
    list.reveal(within);
  };
  const move = (places: number) => () =>
    choose(chosen === undefined || chosen < first || chosen >= end ? top : chosen + places);
  const chosenRow = chosen === undefined ? undefined : rows.at(chosen);
  useKeys(
    isCovered
      ? {}
      : {
          ArrowLeft: move(-1),
          ArrowRight: move(1),
          ArrowUp: move(-columns),
          ArrowDown: move(columns),
          PageUp: () => choose((chosen ?? top) - perPage),
          PageDown: () => choose((chosen ?? top) + perPage),
          Home: () => choose(0),
          End: () => choose(count - 1),
          Enter: chosenRow && (() => go(pageOf(chosenRow))),
        },
  );

  const shown = fields.slice(0, MOST_COLUMNS);
  const items = Array.from({ length: Math.max(0, end - first) }, (_, place) => {
    const [position, row] = [first + place, rows.at(first + place)];
    if (!row) return <div key={position} class="item waiting" />;
    const marks = [position === chosen && "chosen", (row.cells.length === 0 || row.isStale) && "left-out"].filter(
      Boolean,
    );
    return (
      <a
        key={position}
        class={["item", ...marks].join(" ")}
        href={link(pageOf(row))}
        data-position={position}
        onClick={() => setChosen(position)}
      >
        {layout === "grid" ? (
          <Tile row={row} isRepeat={position >= repeatsFrom} />
        ) : (
          <TableRow row={row} fields={shown} isRepeat={position >= repeatsFrom} />
        )}
      </a>
    );
  });
  const sizes = { "--columns": columns, "--row-height": `${list.rowHeight}px` };
  return (
    <div class={`gallery ${layout}${rows.failure ? " stuck" : ""}`} style={sizes} inert={isCovered}>
      {rows.failure && (
        <Problem cause={rows.failure}>
          <button type="button" onClick={rows.retry}>
            {rows.failure.kind === "cancelled" ? "Go on" : "Try again"}
          </button>
        </Problem>
      )}
      {layout === "table" && <TableHead fields={shown} />}
      <div class="scroller" ref={list.scroller}>
        <div class="spacer" style={{ height: `${list.height}px` }}>
          <div class="items" style={{ translate: `0 ${list.shift}px` }}>
            {items}
          </div>
        </div>
      </div>
    </div>
  );
}

function pageOf(row: Row): { sample: string; byte: undefined } {
  return { sample: spotText(row), byte: undefined };
}

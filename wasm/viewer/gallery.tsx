// Samples as a grid of tiles or as a table, with the keys that move among them.

import type { ComponentChildren, JSX } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Cause } from "../lib/index.js";
import { counted } from "./format.js";
import { useKeys } from "./hooks.js";
import { MarksContext } from "./marks.js";
import { Retry } from "./parts.js";
import type { Row } from "./protocol.js";
import { CLOSED, go, link, spotText } from "./route.js";
import { type Load, useRows } from "./rows.js";
import { isReadable, MarkButton, TableHead, TableRow, Tile } from "./tile.js";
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
  /** While the count is a guess, what lets the user find the end. */
  untilEnd?: ComponentChildren;
  /** Whether a sample can come twice, so that a link must tell which. */
  hasSeats?: boolean;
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
  untilEnd,
  hasSeats,
}: Props): JSX.Element {
  const list = useVirtual(count, layout === "grid" ? tiles : () => ({ columns: 1, rowHeight: 38, spare: 12 }));
  const { first, end, top, columns, perPage } = list;
  const rows = useRows(load, first, end);
  const [chosen, setChosen] = useState<number>();
  const [wantsEnd, setWantsEnd] = useState(false);
  const [pictures, setPictures] = useState<{ attempt: number; failure?: Cause }>({ attempt: 0 });
  const marks = useContext(MarksContext);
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
    setWantsEnd(false);
    list.reveal(within);
  };
  useEffect(() => void (wantsEnd && !untilEnd && choose(count - 1)), [wantsEnd, !untilEnd]);
  const pageOf = (row: Row, position: number) => ({
    ...CLOSED,
    sample: spotText(row),
    seat: hasSeats ? position : undefined,
  });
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
          End: () => setWantsEnd(true),
          m: chosenRow && (() => marks.toggle(chosenRow)),
          Enter: chosenRow && (() => go(pageOf(chosenRow, chosen ?? 0))),
        },
  );

  const kept = fields
    .toSorted((one, other) => Number(isReadable(other)) - Number(isReadable(one)))
    .slice(0, innerWidth < 760 ? 2 : MOST_COLUMNS);
  const [shown, hidden] = [true, false].map((wanted) => fields.filter((name) => kept.includes(name) === wanted)) as [
    string[],
    string[],
  ];
  const onFailure = (failure: Cause) => setPictures((before) => ({ failure, ...before }));
  const items = Array.from({ length: Math.max(0, end - first) }, (_, place) => {
    const [position, row] = [first + place, rows.at(first + place)];
    if (!row) return <div key={position} class="item waiting" />;
    const classes = [position === chosen && "chosen", (row.cells.length === 0 || row.isStale) && "left-out"].filter(
      Boolean,
    );
    return (
      <a
        key={position}
        class={["item", ...classes].join(" ")}
        href={link(pageOf(row, position))}
        data-position={position}
        onClick={() => setChosen(position)}
      >
        {layout === "grid" ? (
          <Tile key={pictures.attempt} row={row} onFailure={onFailure} isRepeat={position >= repeatsFrom} />
        ) : (
          <TableRow row={row} fields={shown} isRepeat={position >= repeatsFrom} />
        )}
        <MarkButton isMarked={marks.has(row)} onToggle={() => marks.toggle(row)} />
      </a>
    );
  });
  const sizes = { "--columns": columns, "--row-height": `${list.rowHeight}px` };
  return (
    <div class={`gallery ${layout}${rows.failure ? " stuck" : ""}`} style={sizes} inert={isCovered}>
      {rows.failure && <Retry cause={rows.failure} onRetry={rows.retry} />}
      {pictures.failure && !rows.failure && (
        <Retry cause={pictures.failure} onRetry={() => setPictures({ attempt: pictures.attempt + 1 })} />
      )}
      {wantsEnd && untilEnd && <p class="scope">The end is not known yet. {untilEnd}</p>}
      {layout === "table" && hidden.length > 0 && (
        <p class="scope" title={hidden.join(", ")}>
          {counted(hidden.length, "more field")}, such as <bdi>{hidden[0]}</bdi>, can be seen by opening a sample.
        </p>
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

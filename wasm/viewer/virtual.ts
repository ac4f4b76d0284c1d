// Scrolling through any number of rows, of which only those in view exist.

import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Browsers cap an element's height at about twice this. */
const TALLEST = 8_000_000;

export interface Geometry {
  columns: number;
  rowHeight: number;
  /** Rows beyond each edge of the view. */
  spare: number;
}

export interface Virtual extends Geometry {
  scroller: RefObject<HTMLDivElement | null>;
  /** The items to show. */
  first: number;
  end: number;
  /** The first item that is in view, and how many are. */
  top: number;
  perPage: number;
  /** Of the scrolled element, and the place in it where the first item goes. */
  height: number;
  shift: number;
  /** Scrolls as little as it takes, or puts the item at the top. */
  reveal(item: number, atTop?: boolean): void;
}

export function useVirtual(count: number, geometryAt: (width: number) => Geometry): Virtual {
  const scroller = useRef<HTMLDivElement>(null);
  const [view, setView] = useState({ width: 0, height: 0 });
  // Past the cap, the list moves further than the scroll bar.
  const [{ scrolled, passed }, setPlace] = useState({ scrolled: 0, passed: 0 });
  const geometry = geometryAt(view.width);
  const { columns, rowHeight, spare } = geometry;
  const full = Math.ceil(count / columns) * rowHeight;
  const height = Math.min(full, TALLEST);
  const [scrollable, passable] = [Math.max(0, height - view.height), Math.max(0, full - view.height)];
  const now = useRef({ scrolled, passed, scrollable, passable, page: view.height });
  Object.assign(now.current, { scrollable, passable, page: view.height });

  const moveTo = (wanted: number) => {
    const { scrollable, passable } = now.current;
    const [element, passed] = [scroller.current as HTMLDivElement, Math.max(0, Math.min(wanted, passable))];
    const scaled = passable > 0 ? (passed * scrollable) / passable : 0;
    // Near either end, the bar keeps as much room as the list has left.
    const margin = Math.min(passed, passable - passed, 5000);
    element.scrollTop = Math.max(margin, Math.min(scaled, scrollable - margin));
    if (scrollable === passable) element.scrollTop = passed;
    setPlace({ ...Object.assign(now.current, { scrolled: element.scrollTop, passed }) });
  };

  useLayoutEffect(() => {
    const element = scroller.current as HTMLDivElement;
    const measure = () => setView({ width: element.clientWidth, height: element.clientHeight });
    const follow = () => {
      const { scrolled, passed, scrollable, passable, page } = now.current;
      const [position, distance] = [element.scrollTop, element.scrollTop - scrolled];
      const isStep = Math.abs(distance) <= 2 * page && position > 0 && position < scrollable - 1;
      const scaled = position >= scrollable - 1 ? passable : (position * passable) / scrollable;
      const next = scrollable === passable ? position : isStep ? passed + distance : scaled;
      if (distance !== 0) setPlace({ ...Object.assign(now.current, { scrolled: position, passed: next }) });
    };
    const realign = () => now.current.scrollable < now.current.passable && moveTo(now.current.passed);
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    element.addEventListener("scroll", follow, { passive: true });
    element.addEventListener("scrollend", realign);
    measure();
    return () => observer.disconnect();
  }, []);

  // The same item stays at the top when the columns change.
  const before = useRef(geometry);
  useLayoutEffect(() => {
    const old = before.current;
    before.current = geometry;
    if (old.columns === columns && old.rowHeight === rowHeight) return;
    moveTo(Math.floor((Math.round(passed / old.rowHeight) * old.columns) / columns) * rowHeight);
  });

  const top = Math.min(passed, passable);
  const firstRow = Math.max(0, Math.floor(top / rowHeight) - spare);
  const endRow = view.height > 0 ? Math.ceil((top + view.height) / rowHeight) + spare : firstRow;
  return {
    ...geometry,
    scroller,
    first: firstRow * columns,
    end: Math.min(count, endRow * columns),
    top: Math.round(top / rowHeight) * columns,
    perPage: Math.max(1, Math.floor(view.height / rowHeight)) * columns,
    height,
    shift: firstRow * rowHeight - top + Math.min(scrolled, scrollable),
    reveal(item, atTop = false) {
      const start = Math.floor(item / columns) * rowHeight;
      if (atTop || start < top) moveTo(start);
      else if (start + rowHeight > top + view.height) moveTo(start + rowHeight - view.height);
    },
  };
}

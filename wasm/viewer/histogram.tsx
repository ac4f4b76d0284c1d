import type { ComponentChildren, JSX } from "preact";
import { counted, grouped } from "./format.js";
import type { Column } from "./protocol.js";

interface Props {
  name: string;
  title: ComponentChildren;
  remark: string;
  /** The first and the last are not empty. */
  columns: (Column | undefined)[];
  spell: (value: number) => string;
}

export function Histogram({ name, title, remark, columns, spell }: Props): JSX.Element {
  const tallest = Math.max(...columns.map((column) => column?.count ?? 0));
  const described = ({ count, least, most }: Column) =>
    `${counted(count, "sample")} ${least === most ? `of ${spell(least)}` : `from ${spell(least)} to ${spell(most)}`}`;
  const middle = columns.length > 4 ? columns[Math.floor(columns.length / 2)]?.least : undefined;
  return (
    <article class="card" aria-label={name}>
      <header>
        <h3>{title}</h3>
        <small>{remark}</small>
      </header>
      <div class="histogram">
        {columns.map((column, at) => (
          <span key={at} title={column && described(column)}>
            {column && (
              <span style={{ height: `${(100 * column.count) / tallest}%` }}>
                {column.count === tallest && <small>{grouped(tallest)}</small>}
              </span>
            )}
          </span>
        ))}
      </div>
      <div class="axis">
        {[columns[0]?.least, middle, columns.at(-1)?.most].map((value, at) => (
          <small key={at}>{value !== undefined && spell(value)}</small>
        ))}
      </div>
    </article>
  );
}

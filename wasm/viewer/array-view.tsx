// An array: its shape and type, a corner of its values, and a picture of them.

import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { NumberArray } from "../lib/index.js";
import { grouped } from "./format.js";

const [ROWS, COLUMNS] = [6, 5];
const MOST_CELLS = 20_000;
const LARGEST_SIDE = 1024;

export function ArrayView({ array }: { array: NumberArray }): JSX.Element {
  const { name, dtype, shape, values } = array;
  const [scale, setScale] = useState(1);
  const summary = useMemo(() => summarise(values), [values]);
  // A vector is wrapped. Any other array has a row for each run of its last axis.
  const width = shape.length > 1 ? (shape.at(-1) as number) : COLUMNS;
  const height = values.length && Math.ceil(values.length / width);
  // Each step shows more cells, whichever axis has them.
  const cells = Math.min(MOST_CELLS, ROWS * COLUMNS * scale);
  const columns = Math.min(
    width,
    values.length,
    Math.max(Math.round(COLUMNS * Math.sqrt(scale)), Math.floor(cells / height)),
  );
  const rows = Math.min(height, Math.ceil(cells / columns) || 0);
  const shown = (value: number | bigint | undefined) => spelled(value, dtype);
  return (
    <section class="array">
      <p class="place">
        {name && <bdi class="name">{name}</bdi>}
        <strong>{dtype}</strong>
        <strong>{`(${shape.join(", ")}${shape.length === 1 ? "," : ""})`}</strong>
        {summary && (
          <span>{`min ${shown(summary.least)}, max ${shown(summary.most)}, mean ${spelled(Math.fround(summary.mean), "float32")}`}</span>
        )}
        {summary && summary.odd > 0 && <span>{grouped(summary.odd)} not finite</span>}
      </p>
      {summary && shape.length > 1 && values.length >= 64 && (
        <Heat array={array} least={Number(summary.least)} most={Number(summary.most)} />
      )}
      <div class="values">
        <table>
          <tbody>
            {Array.from({ length: rows }, (_, row) => (
              <tr key={row}>
                <th>{shape.length > 1 ? indexOf(row, shape.slice(0, -1)) : row * width}</th>
                {Array.from({ length: columns }, (_, column) => (
                  <td key={column}>{shown(values[row * width + column])}</td>
                ))}
                {columns < Math.min(width, values.length) && <td>…</td>}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows * columns < values.length && cells < MOST_CELLS && (
        <button type="button" class="quiet" onClick={() => setScale(scale * 9)}>
          More values
        </button>
      )}
      {rows * columns < values.length && cells === MOST_CELLS && (
        <p class="notice">
          {grouped(values.length - rows * columns)} more values are not shown. Download the field for those.
        </p>
      )}
    </section>
  );
}

function spelled(value: number | bigint | undefined, dtype: NumberArray["dtype"]): string {
  if (dtype === "bool" && value !== undefined) return String(value !== 0);
  if (typeof value !== "number" || !Number.isFinite(value) || !dtype.startsWith("float")) return String(value ?? "");
  if (Object.is(value, -0)) return "-0";
  // Fewer digits would turn the end of a whole number into zeros, which reads as another number.
  if (dtype === "float64" || (Number.isInteger(value) && Math.abs(value) < 1e15)) return String(value);
  const round = dtype === "float16" ? toHalf : Math.fround;
  const digits = [1, 2, 3, 4, 5, 6, 7, 8].find((count) => round(Number(value.toPrecision(count))) === value) ?? 9;
  return String(Number(value.toPrecision(digits)));
}

/** The nearest number of 11 significant bits. */
function toHalf(value: number): number {
  const step = 2 ** (Math.max(-14, Math.floor(Math.log2(Math.abs(value)))) - 10);
  return Math.round(value / step) * step;
}

function indexOf(row: number, shape: number[]): string {
  let rest = row;
  const index = shape.toReversed().map((length) => {
    const place = rest % length;
    rest = Math.floor(rest / length);
    return place;
  });
  return index.reverse().join(", ");
}

function summarise(values: NumberArray["values"]) {
  let [least, most]: [number | bigint, number | bigint] = [Infinity, -Infinity];
  let [sum, odd] = [0, 0];
  for (const value of values) {
    if (!Number.isFinite(Number(value))) {
      odd++;
      continue;
    }
    if (value < least) least = value;
    if (value > most) most = value;
    sum += Number(value);
  }
  return odd < values.length ? { least, most, mean: sum / (values.length - odd), odd } : undefined;
}

/** In colour if the last of three axes has three or four values, and otherwise the first plane in shades. */
function Heat({
  array: { shape, values },
  least,
  most,
}: {
  array: NumberArray;
  least: number;
  most: number;
}): JSX.Element {
  const canvas = useRef<HTMLCanvasElement>(null);
  const channels = shape.length === 3 && [3, 4].includes(shape[2] as number) ? (shape[2] as number) : 1;
  const [rows = 1, columns = 1] = channels > 1 ? shape : shape.slice(-2);
  const [width, height] = [Math.min(columns, LARGEST_SIDE), Math.min(rows, LARGEST_SIDE)];
  useEffect(() => {
    const image = new ImageData(width, height);
    const level = (at: number) => (Number(values[at]) - least) / (most - least || 1);
    for (let pixel = 0; pixel < width * height; pixel++) {
      const [row, column] = [
        Math.floor((Math.floor(pixel / width) * rows) / height),
        Math.floor(((pixel % width) * columns) / width),
      ];
      const at = (row * columns + column) * channels;
      const colour =
        channels > 1
          ? [level(at), level(at + 1), level(at + 2)]
          : [0.1 + 0.9 * level(at) ** 2, 0.1 + 0.8 * level(at), 0.35 + 0.25 * level(at)];
      image.data.set([...colour.map((share) => 255 * share), 255], 4 * pixel);
    }
    canvas.current?.getContext("2d")?.putImageData(image, 0, 0);
  }, [values, least, most, rows, columns, width, height, channels]);
  const isStrip = width > 3 * height || height > 3 * width;
  return <canvas ref={canvas} width={width} height={height} class={isStrip ? "strip" : ""} />;
}

// An array: its shape and type, a corner of its values, and a picture of them.

import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { NumberArray } from "../lib/index.js";
import { grouped } from "./format.js";

const [ROWS, COLUMNS] = [6, 5];
const LARGEST_SIDE = 1024;

export function ArrayView({ array }: { array: NumberArray }): JSX.Element {
  const { name, dtype, shape, values } = array;
  const [scale, setScale] = useState(1);
  const summary = useMemo(() => summarise(values), [values]);
  // A vector is wrapped. Any other array has a row for each run of its last axis.
  const width = shape.length > 1 ? (shape.at(-1) as number) : COLUMNS;
  const height = values.length && Math.ceil(values.length / width);
  const [rows, columns] = [Math.min(height, ROWS * scale), Math.min(width, COLUMNS * scale, values.length)];
  const shown = (value: number | bigint | undefined) => spelled(value, dtype);
  return (
    <section class="array">
      <p class="place">
        {name && <bdi class="name">{name}</bdi>}
        <strong>{dtype}</strong>
        <strong>{`(${shape.join(", ")}${shape.length === 1 ? "," : ""})`}</strong>
        {summary && (
          <span>{`min ${shown(summary.least)}, max ${shown(summary.most)}, mean ${spelled(summary.mean, "float32")}`}</span>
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
      {rows * columns < values.length && scale < 32 && (
        <button type="button" class="quiet" onClick={() => setScale(scale * 3)}>
          More values
        </button>
      )}
    </section>
  );
}

function spelled(value: number | bigint | undefined, dtype: NumberArray["dtype"]): string {
  if (dtype === "bool" && value !== undefined) return String(value !== 0);
  return String(
    typeof value === "number" && dtype.startsWith("float")
      ? Number(value.toPrecision(dtype === "float16" ? 4 : 6))
      : (value ?? ""),
  );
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

// The batch that a rank gets at a step.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Options } from "../lib/index.js";
import { counted, quoted, sourcesFor } from "./format.js";
import { Gallery } from "./gallery.js";
import { useAnswer, useClient } from "./hooks.js";
import { Empty, Problem } from "./parts.js";
import { current, go, numberIn, spotIn, spotText } from "./route.js";
import { SamplePage } from "./sample-page.js";
import { layoutOf } from "./samples.js";
import type { ViewProps } from "./view-props.js";

const NUMBERS = {
  world_size: "Ranks",
  num_workers: "Workers",
  batch_size: "Batch size",
  seed: "Seed",
  epoch: "Epoch",
  virtual_ranks: "Virtual ranks",
};
const DEFAULTS = {
  world_size: "1",
  num_workers: "1",
  batch_size: "1",
  seed: "0",
  epoch: "0",
  shuffle: "false",
  tail: "exact",
  virtual_ranks: "0",
  batch_by: "",
  batch_budget: "0",
  buckets: "",
  pack_by: "",
  row_length: "0",
  pack: "fit",
  rank: "0",
  step: "0",
};
/** For a dataset that came without options of its own. */
const TYPICAL = { world_size: "2", batch_size: "16", shuffle: "true" };

type Name = keyof typeof DEFAULTS;

export function PlanView(props: ViewProps): JSX.Element {
  if (props.overview.sampleCount !== undefined) return <Planner {...props} />;
  return (
    <Empty title="A plan needs a manifest">
      <p>
        With the number of samples in each shard, this view shows the batch that any rank gets at any step. Make a
        manifest with <code>wds index SHARDS -o train.json</code>, and open that.
      </p>
    </Empty>
  );
}

function Planner({ overview, route, status }: ViewProps): JSX.Element {
  const client = useClient();
  const names = Object.keys(DEFAULTS) as Name[];
  const given = overview.options as Record<string, string>;
  const start: typeof DEFAULTS = { ...DEFAULTS, ...(names.some((name) => name in given) ? given : TYPICAL) };
  const values = Object.fromEntries(names.map((name) => [name, route[name] ?? start[name]])) as typeof DEFAULTS;
  const { rank, step, ...shape } = values;
  // The core reads the text, which keeps a seed of 64 bits whole.
  const options = { ...shape, rank: 0, worker: 0 } as unknown as Options;
  const plan = useAnswer((client) => client.ask("plan", [options]), shape);
  const batch = useAnswer(
    (client, signal) => client.ask("batch", [options, Number(rank), Number(step)], signal),
    values,
  );
  const isEmpty = plan.isFresh && plan.value?.steps === 0;
  const [spot, failure] = [spotIn(route.sample), plan.failure ?? (isEmpty ? undefined : batch.failure)];
  const { spots = [], padding = 0, bucket, segments, skipped, borrows } = batch.value ?? {};

  const set = (name: Name, value: string) =>
    (value || !DEFAULTS[name]) && go({ ...values, [name]: value }, { isPassing: true });
  const input = (name: Name, title: string, end = Infinity) => (
    <NumberBox
      key={name}
      title={title}
      min={Math.min(1, Number(DEFAULTS[name]))}
      max={end < Infinity ? end - 1 : undefined}
      value={values[name]}
      onValue={(value) => set(name, value)}
    />
  );
  const choice = (name: Name, title: string, choices: string[]) => (
    <label>
      {title}
      <select value={values[name]} onChange={({ currentTarget }) => set(name, currentTarget.value)}>
        {choices.map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    </label>
  );
  const move = (places: number) => {
    // A sample can be in a batch several times.
    const now = current();
    const seat = (numberIn(now.seat) ?? spots.findIndex((other) => spotText(other) === now.sample)) + places;
    const next = spots[seat];
    if (next) go({ sample: spotText(next), seat }, { isPassing: true });
  };
  const worker = String(Number(step) % Number(shape.num_workers));
  const flags = Object.entries({ ...given, ...shape, rank, worker })
    .filter(([name, value]) => value !== (name === "worker" ? "0" : DEFAULTS[name as Name]))
    .map(([name, value]) => ` --${name.replaceAll("_", "-")}${value === "true" ? "" : ` ${quoted(value)}`}`);

  return (
    <>
      <div class="toolbar planner" inert={spot !== undefined}>
        <fieldset>
          {input("rank", "Rank", Number(shape.world_size))}
          {input("step", "Step", plan.value?.steps)}
        </fieldset>
        {Object.entries(NUMBERS).map(([name, title]) => input(name as Name, title))}
        {choice("tail", "Tail", ["exact", "drop", "pad", "spread"])}
        <label>
          Shuffle
          <input
            type="checkbox"
            checked={shape.shuffle === "true"}
            onChange={({ currentTarget }) => set("shuffle", String(currentTarget.checked))}
          />
        </label>
        {overview.measures.length > 0 && (
          <fieldset>
            {choice("batch_by", "Batch by", ["", ...overview.measures])}
            {input("batch_budget", "Budget")}
            <label>
              Buckets
              <input value={shape.buckets} onChange={({ currentTarget }) => set("buckets", currentTarget.value)} />
            </label>
            {choice("pack_by", "Pack by", ["", ...overview.measures])}
            {input("row_length", "Row length")}
            {choice("pack", "Packing", ["fit", "cut"])}
          </fieldset>
        )}
      </div>
      {failure && (
        <Problem cause={failure} severity="warning">
          {failure.kind !== "usage" && (
            <button type="button" onClick={() => [plan.retry(), batch.retry()]}>
              Try again
            </button>
          )}
        </Problem>
      )}
      {isEmpty && (
        <Empty title="This epoch has no step">
          <p>Its samples fill no batch on every rank. Lower the batch size or the ranks, or choose another tail.</p>
        </Empty>
      )}
      {!failure && !isEmpty && plan.value && batch.value && batch.isFresh && (
        <p class="notice">
          Each rank takes <strong>{counted(plan.value.steps, "step")}</strong>
          {plan.value.dropped > 0 &&
            `, and the epoch leaves out ${counted(plan.value.dropped, shape.batch_by || shape.pack_by ? "group" : "sample")}`}
          . This batch has <strong>{counted(spots.length, "sample")}</strong>
          {bucket && ` in the bucket ${bucket.join("x")}`}
          {segments && ` in ${counted(new Set(segments.map(({ row }) => row)).size, "row")}`}
          {padding > 0 && `, with ${counted(padding, "repeat")}`}
          {Boolean(skipped) && `, since readers skip ${counted(skipped ?? 0, "planned sample")}`}. It is step {step} of{" "}
          <code>{`wds batches ${sourcesFor(overview.sources)}${flags.join("")}`}</code>
          {step !== "0" && given.on_error !== "skip" && ", unless an earlier step fails"}
          {borrows && ". There, its repeats come from the rank's earlier batches instead."}
          {skipped === undefined &&
            !batch.value.failure &&
            ". It was not read, so samples that readers skip are still in it."}
          {given.decode && ". Nothing is decoded here, so samples that fail to decode are still in it."}
        </p>
      )}
      {batch.isFresh && batch.value?.failure && (
        <>
          <p class="notice">Reading this batch gives an error:</p>
          <Problem cause={batch.value.failure} />
        </>
      )}
      {!failure && !isEmpty && batch.isFresh && (
        <Gallery
          key={JSON.stringify(values)}
          count={spots.length}
          hasSeats
          repeatsFrom={spots.length - padding}
          layout={layoutOf(route, status)}
          fields={status.fields}
          isCovered={spot !== undefined}
          load={(first, end, signal) => client.ask("rowsAt", [spots.slice(first, end)], signal)}
        />
      )}
      {spot && <SamplePage spot={spot} byte={undefined} onStep={move} />}
    </>
  );
}

interface NumberBoxProps {
  title: string;
  value: string;
  onValue: (value: string) => void;
  min: number;
  max: number | undefined;
}

/** It keeps what is being typed, an empty box included, when the page around it is drawn again. */
function NumberBox({ title, value, onValue, ...range }: NumberBoxProps): JSX.Element {
  const [text, setText] = useState<string>();
  const type = ({ currentTarget }: { currentTarget: HTMLInputElement }) => {
    setText(currentTarget.value);
    onValue(currentTarget.value);
  };
  return (
    <label>
      {title}
      <input type="number" {...range} value={text ?? value} onInput={type} onBlur={() => setText(undefined)} />
    </label>
  );
}

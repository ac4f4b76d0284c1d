// The batch that a rank gets at a step.

import type { JSX } from "preact";
import type { Options } from "../lib/index.js";
import { counted } from "./format.js";
import { Gallery } from "./gallery.js";
import { useAnswer, useClient } from "./hooks.js";
import { Empty, Problem } from "./parts.js";
import { go, spotIn, spotText } from "./route.js";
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
  const batch = useAnswer((client) => client.ask("batch", [options, Number(rank), Number(step)]), values);
  const [spot, failure] = [spotIn(route.sample), plan.failure ?? batch.failure];
  const { spots = [], padding = 0, bucket, segments } = batch.value ?? {};

  const set = (name: Name, value: string) =>
    (value || !DEFAULTS[name]) && go({ ...values, [name]: value }, { isPassing: true });
  const input = (name: Name, title: string, end = Infinity) => (
    <label key={name}>
      {title}
      <input
        type="number"
        min={Math.min(1, Number(DEFAULTS[name]))}
        max={end < Infinity ? end - 1 : undefined}
        value={values[name]}
        onInput={({ currentTarget }) => set(name, currentTarget.value)}
      />
    </label>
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
    const next = spots[spots.findIndex((other) => spotText(other) === route.sample) + places];
    if (next) go({ sample: spotText(next) }, { isPassing: true });
  };
  const flags = Object.entries({ ...given, ...shape, rank })
    .filter(([name, value]) => value !== DEFAULTS[name as Name])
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
      {failure && <Problem cause={failure} severity="warning" />}
      {!failure && plan.value && batch.value && (
        <p class="notice">
          Each rank takes <strong>{counted(plan.value.steps, "step")}</strong>
          {plan.value.dropped > 0 &&
            `, and the epoch leaves out ${counted(plan.value.dropped, shape.batch_by || shape.pack_by ? "group" : "sample")}`}
          . This batch has <strong>{counted(spots.length, "sample")}</strong>
          {bucket && ` in the bucket ${bucket.join("x")}`}
          {segments && ` in ${counted(new Set(segments.map(({ row }) => row)).size, "row")}`}
          {padding > 0 && `, with ${counted(padding, "repeat")}`}, as in <code>wds batches MANIFEST{flags}</code>
        </p>
      )}
      {!failure && batch.isFresh && (
        <Gallery
          key={JSON.stringify(values)}
          count={spots.length}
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

/** For a shell. */
function quoted(word: string): string {
  return /^[\w.,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

// Fields, labels and sizes, of as much as has been scanned.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { bytes, counted, grouped, percent } from "./format.js";
import { Histogram } from "./histogram.js";
import { useAnswer } from "./hooks.js";
import { Retry } from "./parts.js";
import { type FieldStatistics, joined, type Statistics, type Status } from "./protocol.js";
import { link, UNFILTERED } from "./route.js";
import { extentOf, ScanButton } from "./status-bar.js";
import type { ViewProps } from "./view-props.js";

const MOST_BARS = 12;
const MOST_HISTOGRAMS = 8;
const MOST_COLUMNS = 28;

/** Says what a view rests on. */
export function Coverage({ status, lead }: { status: Status; lead: string }): JSX.Element {
  const { progress } = status;
  const isWhole = progress.shardsDone === progress.shards;
  return (
    <div class={isWhole ? "coverage" : "coverage partial"}>
      <p>
        {lead} {isWhole ? "" : "only the "}
        <strong>{extentOf(status)}</strong>
        {isWhole ? "." : " scanned so far."}
      </p>
      {!isWhole && <progress value={progress.fraction} aria-label="Scanned" />}
      <ScanButton status={status} />
    </div>
  );
}

export function Plots({ overview, query, status }: ViewProps): JSX.Element {
  const [shown, setShown] = useState(MOST_HISTOGRAMS);
  const { value } = useAnswer(
    (client) => client.ask("statistics", [query.shard]),
    query.shard,
    status.progress.samples,
  );
  const varying = value?.fields.filter(({ smallest, largest }) => smallest < largest) ?? [];
  return (
    <div class="page">
      {overview.measures.length > 0 && (
        <div class="plots small">
          {overview.measures.map((name) => (
            <Measure key={name} name={name} shard={query.shard} />
          ))}
        </div>
      )}
      <Coverage status={status} lead={overview.measures.length > 0 ? "The plots below cover" : "These plots cover"} />
      {value && value.samples > 0 && (
        <>
          <div class="plots">
            <Fields {...value} />
            {value.labels.length > 0 && <Labels {...value} />}
          </div>
          <div class="plots small">
            {varying.slice(0, shown).map((field) => (
              <Sizes key={field.name} field={field} />
            ))}
          </div>
          {varying.length > shown && (
            <button type="button" onClick={() => setShown(shown * 4)}>
              {counted(varying.length - shown, "more plot")}
            </button>
          )}
        </>
      )}
    </div>
  );
}

function Measure({ name, shard }: { name: string; shard: number | undefined }): JSX.Element | null {
  const { value, failure, retry } = useAnswer(
    (client, signal) => client.ask("measure", [name, shard], signal),
    name,
    shard,
  );
  if (!value) return failure ? <Retry cause={failure} onRetry={retry} /> : null;
  const { samples, nulls, isWhole, columns } = value;
  const remark = `${isWhole ? "all" : "only the first"} ${counted(samples, "sample")}${nulls > 0 ? `, ${grouped(nulls)} without a value` : ""}`;
  return <Histogram name={`Measure ${name}`} title={<bdi>{name}</bdi>} {...{ remark, columns }} spell={String} />;
}

interface Bar {
  name: string;
  count: number;
  remark: string;
  filter: Record<string, string>;
}

function Bars({
  title,
  remark,
  bars,
  longest,
}: {
  title: string;
  remark: string;
  bars: Bar[];
  longest: number;
}): JSX.Element {
  const [shown, setShown] = useState(MOST_BARS);
  return (
    <article class="card" aria-label={title}>
      <header>
        <h3>{title}</h3>
        <small>{remark}</small>
      </header>
      <div class="bars">
        {bars.slice(0, shown).map(({ name, count, remark, filter }) => (
          <a key={name} href={link({ ...UNFILTERED, view: undefined, ...filter })} title={name}>
            <bdi class="name">{name}</bdi>
            <span class="track">
              <span style={{ width: `${(100 * count) / longest}%` }} />
            </span>
            <span class="count">{grouped(count)}</span>
            <small>{remark}</small>
          </a>
        ))}
      </div>
      {bars.length > shown && (
        <button type="button" class="more" onClick={() => setShown(shown * 8)}>
          {grouped(bars.length - shown)} more
        </button>
      )}
    </article>
  );
}

function Fields({ fields, samples, otherMembers }: Statistics): JSX.Element {
  const bars = fields.map((field) => ({
    ...field,
    remark: bytes(field.bytes),
    filter: { field: field.name },
  }));
  const left =
    otherMembers > 0 ? `. There are too many: ${counted(otherMembers, "member")} of rare ones are not counted` : "";
  return <Bars title="Fields" remark={`samples that have each, and its bytes${left}`} bars={bars} longest={samples} />;
}

function Labels({ labels, otherLabels, samples }: Statistics): JSX.Element {
  const bars = labels.map(({ label, shown, count }) => ({
    name: shown,
    count,
    remark: percent(count / samples),
    filter: { label },
  }));
  const remark =
    counted(labels.length, "label") + (otherLabels > 0 ? `, and ${counted(otherLabels, "sample")} with others` : "");
  return <Bars title="Labels" remark={remark} bars={bars} longest={labels[0]?.count ?? 1} />;
}

function Sizes({ field }: { field: FieldStatistics }): JSX.Element {
  const { name, buckets, smallest, largest } = field;
  const filled = [...buckets].filter(([bucket]) => bucket >= 0);
  const [lowest, highest] = [Math.min(...filled.map(([bucket]) => bucket)), Math.max(...buckets.keys())];
  // Small sizes are few, and would leave gaps between narrow columns.
  const width = Math.ceil((highest - lowest + 1) / Math.min(MOST_COLUMNS, largest - smallest + 1));
  const columns = buckets.has(-1) ? [buckets.get(-1)] : [];
  const start = columns.length;
  for (const [bucket, column] of filled) {
    const at = start + Math.floor((bucket - lowest) / width);
    columns[at] = joined(columns[at], column);
  }
  const title = (
    <>
      Size of <bdi>{name}</bdi>
    </>
  );
  const remark = `mean ${bytes(field.bytes / field.count)}, logarithmic axis`;
  return (
    <Histogram
      name={`Sizes of ${name}`}
      {...{ title, remark }}
      columns={Array.from(columns)}
      spell={(size) => `${grouped(size)} B`}
    />
  );
}

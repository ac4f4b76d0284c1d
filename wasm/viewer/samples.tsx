// The view of the samples themselves.

import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Cause } from "../lib/index.js";
import { Curation } from "./curation.js";
import { Gallery } from "./gallery.js";
import { useAnswer, useClient } from "./hooks.js";
import { Empty, IconButton, Problem } from "./parts.js";
import { keyOf, type Status } from "./protocol.js";
import {
  ANEW,
  CLOSED,
  current,
  go,
  link,
  NO_JUMP,
  numberIn,
  type Route,
  spotIn,
  spotText,
  UNFILTERED,
} from "./route.js";
import { SamplePage } from "./sample-page.js";
import { ScanButton } from "./status-bar.js";
import { Toolbar } from "./toolbar.js";
import type { ViewProps } from "./view-props.js";

const SCREENFUL = 60;

export function layoutOf({ layout }: Route, { hasPictures, fields }: Status): "grid" | "table" {
  if (layout === "grid" || layout === "table") return layout;
  return hasPictures || fields.length === 0 ? "grid" : "table";
}

export function Samples(props: ViewProps): JSX.Element {
  const { route, query, status } = props;
  const client = useClient();
  const [spot, at, layout] = [spotIn(route.sample), numberIn(route.at), layoutOf(route, status)];
  const isCovered = spot !== undefined;
  // After a jump to another shard, the page can be closed before the gallery is there.
  const opened = useRef<number>(undefined);
  if (isCovered) opened.current = at;
  const steps = useRef(Promise.resolve());
  const [stepFailure, setStepFailure] = useState<Cause>();
  // Each press goes on from where the one before has led.
  const step = (places: -1 | 1) => {
    steps.current = steps.current.then(async () => {
      const from = spotIn(current().sample);
      setStepFailure(undefined);
      const next = from && (await client.ask("neighbour", [query, from, places]).catch(setStepFailure));
      if (next && current().sample)
        go({ ...CLOSED, sample: spotText(next.spot), at: next.position }, { isPassing: true });
    });
  };
  // A link may lead further than the scan has come.
  const isReaching = !status.isExact && at !== undefined && at > 0;
  const count = isReaching ? Math.max(status.count, at + SCREENFUL) : status.count;
  return (
    <>
      <Toolbar {...props} layout={layout} isCovered={isCovered} />
      <Jump {...props} />
      <Curation {...props} />
      {count > 0 && status.errors > 0 && status.progress.samples === 0 && status.isBusy && <FirstFindings {...props} />}
      {status.key !== keyOf(query) ? undefined : count === 0 ? (
        <Nothing {...props} />
      ) : (
        <Gallery
          key={status.key}
          {...{ count, layout, at, isCovered }}
          wasOpened={at === opened.current}
          fields={status.fields}
          isScanning={status.isScanning}
          untilEnd={status.isExact ? undefined : <ScanButton status={status} />}
          load={(first, end, signal) => client.ask("rows", [query, first, end], signal)}
          onScroll={(position) => go({ at: position || undefined }, { isPassing: true })}
        />
      )}
      {spot && (
        <SamplePage
          spot={spot}
          byte={numberIn(route.byte)}
          pasted={route.pasted}
          onStep={step}
          stepFailure={stepFailure}
        />
      )}
    </>
  );
}

/** Turns a key, a number or an offset in the address into the sample there. */
function Jump({ route, query }: ViewProps): JSX.Element | null {
  const by = (["key", "number", "offset"] as const).find((name) => route[name] !== undefined);
  const target = by && { by, value: route[by] ?? "", shard: query.shard, of: numberIn(route.of) };
  const { failure, retry } = useAnswer(async (client, signal) => {
    if (!target) return;
    const { shard, spot, position, byte, pasted } = await client.ask("jump", [target], signal);
    const isFiltered = query.text || query.field || query.label;
    const place = spot
      ? { sample: spotText(spot), at: isFiltered ? undefined : position, byte }
      : { view: pasted ? "findings" : undefined };
    if (!signal.aborted) go({ ...ANEW, shard, pasted, ...place }, { isPassing: true });
  }, target);
  if (!target) return null;
  const dismiss = <IconButton icon="close" label="Dismiss" onClick={() => go(NO_JUMP, { isPassing: true })} />;
  if (failure)
    return (
      <Problem cause={failure} severity="warning">
        {failure.kind !== "usage" && (
          <button type="button" onClick={retry}>
            Try again
          </button>
        )}
        {dismiss}
      </Problem>
    );
  return (
    <p class="notice slow">
      Looking for {by} <bdi>{target.value.slice(0, 80)}</bdi>…
    </p>
  );
}

function Nothing(props: ViewProps): JSX.Element {
  const { matches, isExact } = props.status;
  if (matches !== undefined) {
    return (
      <Empty title={isExact ? "No sample matches" : "No match so far"}>
        <a href={link(UNFILTERED)}>Show all samples</a>
      </Empty>
    );
  }
  return (
    <Empty title={isExact ? "There are no samples here" : "No samples so far"}>
      <FirstFindings {...props} />
    </Empty>
  );
}

/** They tell why there is no sample. */
function FirstFindings({ status, query }: ViewProps): JSX.Element {
  const { value = [] } = useAnswer(
    (client) => client.ask("findings", [query.shard]),
    query.shard,
    status.errors > 0,
    status.isExact,
  );
  return (
    <>
      {value.slice(0, 3).map((finding, at) => (
        <Problem key={at} cause={finding} severity={finding.severity} />
      ))}
    </>
  );
}

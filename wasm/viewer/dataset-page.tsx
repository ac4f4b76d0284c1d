// The frame around the views of an open dataset.

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { Findings } from "./findings.js";
import { counted, grouped, lastPart } from "./format.js";
import { useAnswer, useClient } from "./hooks.js";
import { MarksContext, useMarks } from "./marks.js";
import { IconButton, Problem, ThemeButton } from "./parts.js";
import { PlanView } from "./plan.js";
import { Plots } from "./plots.js";
import { keyOf, type Overview, type Status } from "./protocol.js";
import { ANEW, CLOSED, link, NO_JUMP, numberIn, type Route } from "./route.js";
import { Samples } from "./samples.js";
import { ShardList } from "./shard-list.js";
import { StatusBar } from "./status-bar.js";

const VIEWS = { samples: "Samples", plots: "Plots", findings: "Findings", plan: "Plan" };

export function DatasetPage({
  overview,
  route,
  canOpen,
}: {
  overview: Overview;
  route: Route;
  canOpen: boolean;
}): JSX.Element {
  const client = useClient();
  const [status, setStatus] = useState<Status>();
  const [showsShards, setShowsShards] = useState(false);
  const view = Object.hasOwn(VIEWS, route.view ?? "") ? (route.view as keyof typeof VIEWS) : "samples";
  const { q: text = "", field = "", label = "" } = view === "samples" ? route : ({} as Route);
  const asked = view === "plan" ? undefined : numberIn(route.shard);
  const query = { shard: asked !== undefined && asked < overview.shardCount ? asked : undefined, text, field, label };
  const marks = useMarks(JSON.stringify([overview.title, overview.shardCount, overview.sampleCount, route.id]));
  const hasShardList = overview.shardCount > 1 && view !== "plan";
  useLayoutEffect(() => {
    client.onStatus = setStatus;
  }, [client]);
  const { failure } = useAnswer((client) => client.ask("watch", [query]), keyOf(query));
  useEffect(() => {
    document.title = `${lastPart(overview.title)} · wds`;
    return () => void (document.title = "wds viewer");
  }, [overview]);
  const View = { samples: Samples, plots: Plots, findings: Findings, plan: PlanView }[view];
  const amiss = status ? status.errors + status.warnings : 0;

  return (
    <div class="dataset">
      <header>
        <img src="icon.svg" alt="wds" width="26" height="26" />
        <h1 title={overview.title}>
          <bdi>{lastPart(overview.title)}</bdi>
          <small>
            {counted(overview.shardCount, "shard")}
            {overview.sampleCount !== undefined && `, ${counted(overview.sampleCount, "sample")}`}
          </small>
        </h1>
        <nav>
          {Object.entries(VIEWS).map(([name, title]) => (
            <a
              key={name}
              aria-current={name === view ? "page" : undefined}
              href={link({ view: name === "samples" ? undefined : name, ...NO_JUMP, ...CLOSED })}
            >
              {title}
              {name === "findings" && amiss > 0 && (
                <span class={`badge ${status?.errors ? "error" : "warning"}`}>{grouped(amiss)}</span>
              )}
            </a>
          ))}
        </nav>
        {hasShardList && (
          <IconButton
            icon="shards"
            label="Shards"
            isPressed={showsShards}
            onClick={() => setShowsShards(!showsShards)}
          />
        )}
        {canOpen && (
          <a class="button" href={link({}, {})}>
            Open…
          </a>
        )}
        <ThemeButton />
      </header>
      {hasShardList && status && (
        <ShardList
          {...{ overview, route, query, status }}
          isShown={showsShards}
          onChoice={() => setShowsShards(false)}
        />
      )}
      <main>
        {overview.notes.map((note) => (
          <p key={note} class="scope">
            {note}
          </p>
        ))}
        {asked !== query.shard && (
          <p class="scope">
            There is no shard {asked}, so all are shown. A link counts places in the list, from 0 to{" "}
            {overview.shardCount - 1}.
          </p>
        )}
        {hasShardList && status?.chosen && (
          <p class="scope">
            Only the shard <bdi>{status.chosen}</bdi> is shown.{" "}
            <a href={link({ ...ANEW, shard: undefined })}>Show all</a>
          </p>
        )}
        <MarksContext.Provider value={marks}>
          {failure ? <Problem cause={failure} /> : status && <View {...{ overview, route, query, status }} />}
        </MarksContext.Provider>
      </main>
      {status && !failure && <StatusBar status={status} />}
    </div>
  );
}

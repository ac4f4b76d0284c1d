import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { grouped } from "./format.js";
import { useAnswer } from "./hooks.js";
import { ANEW, link } from "./route.js";
import type { ViewProps } from "./view-props.js";
import { useVirtual } from "./virtual.js";

const ROW_HEIGHT = 32;

export function ShardList({
  overview,
  query,
  status,
  isShown,
  onChoice,
}: ViewProps & { isShown: boolean; onChoice: () => void }): JSX.Element {
  const list = useVirtual(overview.shardCount, () => ({ columns: 1, rowHeight: ROW_HEIGHT, spare: 10 }));
  const { first, end } = list;
  const news = [status.progress.shardsDone, status.errors, status.warnings, status.isBusy];
  const { value: shards = [] } = useAnswer((client) => client.ask("shards", [first, end]), first, end, news);
  const isMeasured = end > first;
  useEffect(() => void (isMeasured && list.reveal(query.shard ?? 0)), [query.shard, isMeasured]);
  const entry = (shard: number | undefined) => ({
    href: link({ ...ANEW, shard }),
    "aria-current": shard === query.shard ? ("true" as const) : undefined,
    onClick: onChoice,
  });
  return (
    <aside class={isShown ? "shards shown" : "shards"} aria-label="Shards">
      <a {...entry(undefined)}>
        <span class="name">All shards</span>
        <small>{overview.sampleCount !== undefined && grouped(overview.sampleCount)}</small>
      </a>
      <div class="scroller" ref={list.scroller}>
        <div class="spacer" style={{ height: `${list.height}px` }}>
          <div style={{ translate: `0 ${list.shift + ((shards[0]?.number ?? first) - first) * ROW_HEIGHT}px` }}>
            {shards.map(({ number, name, shortName, count, severity }) => (
              <a key={number} {...entry(number)} title={name}>
                <span class="name ending">
                  <bdi>{shortName}</bdi>
                </span>
                {severity && <span class={`dot ${severity}`} role="img" aria-label={severity} />}
                <small>{count !== undefined && grouped(count)}</small>
              </a>
            ))}
          </div>
        </div>
      </div>
    </aside>
  );
}

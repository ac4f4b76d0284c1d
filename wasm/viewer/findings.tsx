// What `wds check` finds, each with a link to its place.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Cause } from "../lib/index.js";
import { counted } from "./format.js";
import { useAnswer, useClient } from "./hooks.js";
import { Empty, OtherFolder, Problem } from "./parts.js";
import { Coverage } from "./plots.js";
import type { PlacedFinding, Status } from "./protocol.js";
import { link, UNFILTERED } from "./route.js";
import type { ViewProps } from "./view-props.js";

const PAGE = 100;
const UNVERIFIED =
  "A scan passes over large payloads, so it can miss a changed byte that the manifest's checksum would show.";
const ENDINGS = {
  cancelled: "Reading every byte was cancelled.",
  partial: "Some bytes could not be read, and were not compared with the manifest.",
};

export function Findings({ overview, route, query, status }: ViewProps): JSX.Element {
  const [shown, setShown] = useState(PAGE);
  const news = [status.errors, status.warnings, status.progress.shardsDone, status.verification];
  const { value: own } = useAnswer((client) => client.ask("findings", [query.shard]), query.shard, news);
  const [errors = [], warnings = []] = ["error", "warning"].map((wanted) =>
    own?.filter(({ severity }) => severity === wanted),
  );
  const total = (findings: PlacedFinding[]) => findings.reduce((sum, { count }) => sum + count, 0);
  const isVerified = status.verification === "whole";
  const where = status.chosen ? " in this shard" : "";
  const verdict =
    route.pasted && !isVerified
      ? "What the message reports has not been found so far"
      : `Nothing is amiss${where}${isVerified ? "" : reservationOf(status)}`;

  return (
    <div class="page narrow">
      <OtherFolder pasted={route.pasted} />
      {isVerified ? (
        <p class="coverage">Every byte has been read, and compared with the manifest.</p>
      ) : (
        <Coverage status={status} lead="The checks cover" />
      )}
      {overview.sampleCount !== undefined && !isVerified && <Verifying status={status} />}
      {own?.length === 0 && <Empty title={verdict} />}
      {Boolean(own?.length) && (
        <h2>{`${counted(total(errors), "error")}, ${counted(total(warnings), "warning")}${where}`}</h2>
      )}
      {[...errors, ...warnings].slice(0, shown).map((finding, at) => (
        <Problem key={at} cause={finding} severity={finding.severity}>
          {finding.shardNumber !== undefined && (
            <a class="button" href={linkTo(finding)}>
              Show
            </a>
          )}
        </Problem>
      ))}
      {(own?.length ?? 0) > shown && (
        <button type="button" onClick={() => setShown(shown * 4)}>
          Show more
        </button>
      )}
    </div>
  );
}

function reservationOf({ progress, hasGaps }: Status): string {
  return progress.shardsDone < progress.shards ? " so far" : hasGaps ? ", but not every byte was read" : "";
}

function linkTo({ shardNumber, offset }: PlacedFinding): string {
  const place = offset === null ? { shard: shardNumber } : { of: shardNumber, offset };
  return link({ ...UNFILTERED, view: undefined, ...place });
}

function Verifying({ status: { verification } }: { status: Status }): JSX.Element {
  const client = useClient();
  const [failure, setFailure] = useState<Cause>();
  const isRunning = typeof verification === "number";
  const toggle = () => client.ask(isRunning ? "cancel" : "verify", []).then(() => setFailure(undefined), setFailure);
  return (
    <>
      <div class="coverage">
        <p>{ENDINGS[verification as keyof typeof ENDINGS] ?? UNVERIFIED}</p>
        {isRunning && <progress value={verification} aria-label="Read" />}
        <button type="button" onClick={toggle}>
          {isRunning ? "Stop reading" : "Read every byte"}
        </button>
      </div>
      {failure && <Problem cause={failure} />}
    </>
  );
}

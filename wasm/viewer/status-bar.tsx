// How far the scan or the search has come.

import type { JSX } from "preact";
import { bytes, counted, grouped, percent } from "./format.js";
import { useClient } from "./hooks.js";
import type { Status } from "./protocol.js";
import { ANEW, link } from "./route.js";

export function extentOf({ progress, errors, chosen }: Status): string {
  const { samples, shardsDone, shards, fraction } = progress;
  const where = chosen ? " of this shard" : "";
  if (shardsDone === shards && errors > 0) return `the ${counted(samples, "readable sample")}${where}`;
  if (shardsDone === shards) return `${samples === 1 ? "" : "all "}${counted(samples, "sample")}${where}`;
  const ofShards = shards > 1 ? `, ${grouped(shardsDone)} of ${counted(shards, "shard")}` : "";
  return `${counted(samples, "sample")}${where}${fraction > 0 ? ` (${percent(fraction)}${ofShards})` : ""}`;
}

export function ScanButton({ status }: { status: Status }): JSX.Element | null {
  const client = useClient();
  const { progress, isBusy, matches } = status;
  if (progress.shardsDone === progress.shards && !isBusy) return null;
  return (
    <button type="button" class={isBusy ? "" : "primary"} onClick={() => client.ask(isBusy ? "cancel" : "scanAll", [])}>
      {isBusy ? "Cancel" : matches === undefined ? "Scan all" : "Search all"}
    </button>
  );
}

export function StatusBar({ status }: { status: Status }): JSX.Element {
  const { progress, matches, failure } = status;
  const done = matches === undefined ? "Scanned" : `${counted(matches, "match", "matches")} in`;
  return (
    <footer class="status" aria-busy={status.isBusy}>
      <span role="status">
        {done} {extentOf(status)}
      </span>
      {status.errors > 0 && (
        <a class="stopped" href={link({ ...ANEW, view: "findings", shard: undefined })}>
          {counted(status.errors, "error")}: samples may be missing
        </a>
      )}
      {progress.shardsDone < progress.shards && <progress value={progress.fraction} aria-label="Scanned" />}
      <ScanButton status={status} />
      {failure && (
        <span class="stopped" title={failure.message}>
          Stopped: {failure.problem}
        </span>
      )}
      <span class="read" data-bytes={status.bytesRead}>
        {bytes(status.bytesRead)} read
      </span>
    </footer>
  );
}

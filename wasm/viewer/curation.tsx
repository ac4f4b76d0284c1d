// Saves the marked samples, or those that match, for `wds select`.

import type { JSX } from "preact";
import { useContext, useState } from "preact/hooks";
import { counted, sourcesFor } from "./format.js";
import { useAnswer } from "./hooks.js";
import { MarksContext } from "./marks.js";
import { Retry } from "./parts.js";
import type { Query, Spot } from "./protocol.js";
import { save } from "./saving.js";
import type { ViewProps } from "./view-props.js";

export function Curation({ overview, query, status }: ViewProps): JSX.Element | null {
  const marks = useContext(MarksContext);
  const [wish, setWish] = useState<{ name: string; wanted: Spot[] | Query; time: number }>();
  const saving = useAnswer(async (client, signal) => {
    const file = wish && (await client.ask("keys", [wish.wanted], signal));
    if (file && !signal.aborted) save(file.blob, wish.name);
    return file;
  }, wish?.time);
  const button = (title: string, name: string, wanted: Spot[] | Query) => (
    <button type="button" onClick={() => setWish({ name, wanted, time: Date.now() })}>
      {title}
    </button>
  );
  if (marks.spots.length === 0 && !status.matches) return null;
  const saved = saving.isFresh ? saving.value : undefined;
  const matching = saved?.hasNumbers ? " --key-column number --match number" : "";
  return (
    <section class="curation" aria-label="Curation">
      {marks.spots.length > 0 && (
        <>
          <strong>{counted(marks.spots.length, "sample")} marked</strong>
          {button("Save their keys", "marked.jsonl", marks.spots)}
          <button type="button" class="quiet" onClick={marks.clear}>
            Clear the marks
          </button>
        </>
      )}
      {Boolean(status.matches) &&
        button(status.isExact ? "Save the matches' keys" : "Search all, and save the keys", "matches.jsonl", query)}
      {saving.failure && <Retry cause={saving.failure} onRetry={saving.retry} />}
      {wish && saved && (
        <p>
          Saved {counted(saved.count, "key")}. To keep all other samples, run{" "}
          <code>{`wds select ${sourcesFor(overview.sources)} --keys ${wish.name}${matching} --invert -o kept.json`}</code>
          {!saved.hasNumbers &&
            ". If keys repeat, it refuses: then make a manifest with wds index, and mark the samples in that."}
        </p>
      )}
    </section>
  );
}

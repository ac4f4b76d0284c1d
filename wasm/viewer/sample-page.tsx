// One sample, with each of its fields.

import type { JSX } from "preact";
import { useContext, useEffect, useRef } from "preact/hooks";
import type { Cause } from "../lib/index.js";
import { FieldCard } from "./field-card.js";
import { grouped } from "./format.js";
import { useAnswer, useKeys } from "./hooks.js";
import { MarksContext } from "./marks.js";
import { IconButton, OtherFolder, Problem, Retry } from "./parts.js";
import type { Details, Spot } from "./protocol.js";
import { CLOSED, go, spotText } from "./route.js";

interface Props {
  spot: Spot;
  /** An offset that the user was looking for. */
  byte: number | undefined;
  /** If an error message has led here, how well it has named the shard. */
  pasted?: string;
  onStep: (places: -1 | 1) => void;
  stepFailure?: Cause;
}

export function SamplePage({ spot, byte, pasted, onStep, stepFailure }: Props): JSX.Element {
  const { value: sample, failure, retry } = useAnswer((client, signal) => client.ask("details", [spot], signal), spot);
  const body = useRef<HTMLDivElement>(null);
  const close = () => go(CLOSED);
  const marks = useContext(MarksContext);
  // The one that is on the screen, which for a moment is not the one in the address.
  const mark = () => sample && marks.toggle(sample);
  useKeys({ Escape: close, m: mark, ArrowLeft: () => onStep(-1), ArrowRight: () => onStep(1) });
  useEffect(() => body.current?.focus(), []);
  return (
    <section class="sample" aria-label="Sample">
      <header>
        <IconButton icon="close" label="Close (Esc)" onClick={close} />
        <div>
          <h2>
            <bdi>{sample ? (sample.key ?? `Sample ${sample.index}`) : "…"}</bdi>
            {sample?.label && <bdi class="label">{sample.label}</bdi>}
          </h2>
          {sample && <Whereabouts sample={sample} />}
        </div>
        <IconButton icon="mark" label="Mark (m)" isPressed={marks.has(sample ?? spot)} onClick={mark} />
        <div class="joined">
          <IconButton icon="previous" label="Previous (←)" onClick={() => onStep(-1)} />
          <IconButton icon="next" label="Next (→)" onClick={() => onStep(1)} />
        </div>
      </header>
      <div class="body" ref={body} tabIndex={-1}>
        {failure && <Retry cause={failure} onRetry={retry} />}
        {stepFailure && <Problem cause={stepFailure} />}
        <OtherFolder pasted={pasted} />
        {pasted && sample?.findings.length === 0 && (
          <p class="notice">
            The message names this place, but the checks find nothing amiss in it. They decode nothing, so look at the
            fields below. With a manifest, Findings can also read every byte.
          </p>
        )}
        {sample && <Fields key={spotText(sample)} sample={sample} byte={byte} />}
      </div>
    </section>
  );
}

function Whereabouts({ sample }: { sample: Details }): JSX.Element {
  const { shardName, index, offset, compression } = sample;
  return (
    <p class="place">
      <bdi>{shardName}</bdi>
      <span>sample {grouped(index)}</span>
      {offset !== undefined && <span>{`offset ${offset}${compression ? `, after ${compression}` : ""}`}</span>}
    </p>
  );
}

const MOST_FIELDS = 200;

function Fields({ sample, byte }: { sample: Details; byte: number | undefined }): JSX.Element {
  const { cells, picture, findings, key } = sample;
  // A field's headers lie before its payload.
  const sought =
    byte === undefined
      ? -1
      : cells.findIndex(({ offset, size }) => offset !== undefined && byte < offset + Math.ceil(size / 512) * 512);
  const card = (cell: number) => (
    <FieldCard key={cell} sample={sample} cell={cell} byte={cell === sought ? byte : undefined} />
  );
  // Captions and labels come before what takes room.
  const isBrief = (cell: number) => Number(/^[^{[].{0,298}$/s.test(cells[cell]?.preview ?? ""));
  const others = [...cells.keys()]
    .filter((cell) => cell !== picture)
    .sort((one, other) => isBrief(other) - isBrief(one));
  return (
    <>
      {cells.length === 0 && (
        <p class="notice">
          {key === undefined
            ? "The shard has no such sample."
            : "Readers leave this sample out, since it may not be whole."}
        </p>
      )}
      {findings.slice(0, 5).map((finding, at) => (
        <Problem key={at} cause={finding} severity={finding.severity} />
      ))}
      {findings.length > 5 && <p class="notice">Findings lists {findings.length - 5} more.</p>}
      <div class="fields">
        {picture !== undefined && <div class="lead">{card(picture)}</div>}
        {others.length > 0 && <div>{others.slice(0, MOST_FIELDS).map(card)}</div>}
      </div>
      {others.length > MOST_FIELDS && (
        <p class="notice">{grouped(others.length - MOST_FIELDS)} more fields are not shown.</p>
      )}
    </>
  );
}

// One field of a sample. Whatever it holds reaches the page as text, or as a medium that runs nothing.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Cause } from "../lib/index.js";
import { ArrayView } from "./array-view.js";
import { bytes, lastPart } from "./format.js";
import { useAnswer, useClient, useMediaUrl } from "./hooks.js";
import { IconButton, Problem, Retry } from "./parts.js";
import type { Cell, Content, Details, Media } from "./protocol.js";
import { save } from "./saving.js";
import { Tree } from "./tree.js";

const MOST_ARRAYS = 50;

export function FieldCard({
  sample,
  cell,
  byte,
}: {
  sample: Details;
  cell: number;
  byte: number | undefined;
}): JSX.Element {
  const client = useClient();
  const [{ name, size }, spot] = [sample.cells[cell] as Cell, { shard: sample.shard, index: sample.index }];
  const [{ pages, asHex }, setShown] = useState({ pages: 1, asHex: false });
  const [isBroken, setBroken] = useState(false);
  const [downloadFailure, setDownloadFailure] = useState<Cause>();
  const wanted = [spot, cell, pages, asHex || isBroken] as const;
  const {
    value: content,
    failure,
    retry,
  } = useAnswer((client, signal) => client.ask("content", [...wanted], signal), wanted);

  const hasMore = content && (content.kind === "large" || ("isCut" in content && content.isCut));
  const note = isBroken
    ? "This browser cannot show it: it is damaged, or in a format that the browser lacks."
    : content?.note;

  return (
    <article class={byte === undefined ? "card" : "card sought"} data-field={name}>
      <header>
        <h3>
          <bdi>{name}</bdi>
        </h3>
        <small>{bytes(size)}</small>
        {byte !== undefined && <span class="badge">holds offset {byte}</span>}
        <button type="button" class="quiet" aria-pressed={asHex} onClick={() => setShown({ pages: 1, asHex: !asHex })}>
          Hex
        </button>
        <IconButton
          icon="download"
          label={`Download ${name}`}
          onClick={() =>
            client
              .ask("download", [spot, cell])
              .then((blob) => save(blob, `${lastPart(sample.key ?? "")}.${name}`), setDownloadFailure)
          }
        />
      </header>
      {failure && <Retry cause={failure} onRetry={retry} />}
      {downloadFailure && <Problem cause={downloadFailure} />}
      {note && <p class="notice">{note}</p>}
      {content ? (
        <Shown content={content} onError={() => setBroken(true)} />
      ) : failure ? undefined : (
        <div class="waiting" />
      )}
      {hasMore && (
        <button type="button" class="more" onClick={() => setShown({ pages: pages * 4, asHex })}>
          {content.kind === "large" ? `Load ${bytes(size)}` : "Show more"}
        </button>
      )}
    </article>
  );
}

function Shown({ content, onError }: { content: Content; onError: () => void }): JSX.Element | null {
  switch (content.kind) {
    case "large":
      return null;
    case "text":
      return (
        <pre class="text" dir="auto">
          {content.text || <small>empty</small>}
        </pre>
      );
    case "hex":
      return <pre class="hex">{dump(content.bytes) || <small>empty</small>}</pre>;
    case "tree":
      return <Tree value={content.value} />;
    case "arrays":
      return (
        <>
          {content.arrays.slice(0, MOST_ARRAYS).map((array, at) =>
            typeof array === "string" ? (
              <p key={at} class="notice">
                {array}
              </p>
            ) : (
              <ArrayView key={at} array={array} />
            ),
          )}
          {content.arrays.length > MOST_ARRAYS && (
            <p class="notice">{content.arrays.length - MOST_ARRAYS} more arrays are not shown.</p>
          )}
        </>
      );
    default:
      return <Player media={content} onError={onError} />;
  }
}

/** A player's own buttons swallow every key, Escape included. */
function leave({ currentTarget }: { currentTarget: HTMLElement }): void {
  if (document.activeElement === currentTarget)
    currentTarget.closest<HTMLElement>(".body")?.focus({ preventScroll: true });
}

function Player({ media, onError }: { media: Media; onError: () => void }): JSX.Element | null {
  const url = useMediaUrl(media);
  const [measures, setMeasures] = useState<[number, number]>();
  if (!url) return null;
  const [Element, longest] = [media.kind, Math.max(...(measures ?? [Infinity]))];
  if (Element === "audio" || Element === "video")
    return <Element src={url} controls preload="metadata" onError={onError} onPlay={leave} onPause={leave} />;
  return (
    <figure>
      <img
        src={url}
        alt="The field's content"
        class={longest <= 64 ? "small tiny" : longest <= 256 ? "small" : ""}
        onError={onError}
        onLoad={({ currentTarget: image }) => setMeasures([image.naturalWidth, image.naturalHeight])}
      />
      <figcaption>{measures?.join(" × ")}</figcaption>
    </figure>
  );
}

function dump(content: Uint8Array): string {
  const lines: string[] = [];
  for (let start = 0; start < content.length; start += 16) {
    const line = [...content.subarray(start, start + 16)];
    const digits = line.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = String.fromCharCode(...line).replace(/[^ -~]/g, ".");
    lines.push(`${start.toString(16).padStart(6, "0")}  ${digits.padEnd(47)}  ${letters}`);
  }
  return lines.join("\n");
}

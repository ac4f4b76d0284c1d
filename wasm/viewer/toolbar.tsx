// Searching, filtering and jumping.

import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { counted } from "./format.js";
import { useKeys } from "./hooks.js";
import { Icon, IconButton } from "./parts.js";
import { ANEW, go, NO_JUMP } from "./route.js";
import type { ViewProps } from "./view-props.js";

const TYPING_PAUSE = 250;
const JUMPS = { key: "Go to key", number: "Go to number", offset: "Go to offset" };
const HINTS = { key: "a whole key", number: "counted from 0", offset: "or paste an error" };

export function Toolbar({
  query,
  status,
  layout,
  isCovered,
}: ViewProps & { layout: string; isCovered: boolean }): JSX.Element {
  const [search, jump] = [useRef<HTMLInputElement>(null), useRef<HTMLInputElement>(null)];
  const [text, setText] = useState(query.text);
  const [by, setBy] = useState<keyof typeof JUMPS>("key");
  useEffect(() => setText(query.text), [query.text]);
  useEffect(() => {
    if (text === query.text) return;
    const timer = setTimeout(() => go({ ...ANEW, q: text }, { isPassing: query.text !== "" }), TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [text, query.text]);
  useKeys(
    isCovered
      ? {}
      : {
          Escape: () => (document.activeElement as HTMLElement | null)?.blur(),
          "/": () => search.current?.select(),
          g: () => jump.current?.select(),
        },
  );

  const leaveOn =
    (...keys: string[]) =>
    (event: KeyboardEvent) =>
      keys.includes(event.key) && (event.target as HTMLElement).blur();
  const submit = (event: Event) => {
    event.preventDefault();
    jump.current?.blur();
    // The address can be shared and is kept in the history, so it gets no signature from a pasted message.
    go({
      ...NO_JUMP,
      [by]: jump.current?.value.trim().replace(/(?<=:\/\/[^\s?]+\?)[^\s'"]*?(?=:?(?:[\s'"]|$))/g, "***"),
    });
  };
  const named = query.field.replace(/^!/, "");
  const fields = !named || status.fields.includes(named) ? status.fields : [named, ...status.fields];
  const labels = new Map([...(query.label ? [[query.label, query.label] as const] : []), ...status.labels]);
  const labelChoices = useMemo(
    () =>
      [...labels]
        .sort(([, one], [, other]) => byName.compare(one, other))
        .map(([label, shown]) => (
          <option key={label} value={label}>
            {shown}
          </option>
        )),
    [labels.size, query.label],
  );
  const isScanned = status.progress.shardsDone === status.progress.shards;

  return (
    <div class="toolbar" inert={isCovered}>
      <label class="search">
        <Icon name="search" />
        <input
          ref={search}
          type="search"
          value={text}
          placeholder="Search keys and text"
          aria-label="Search keys and text"
          onInput={({ currentTarget }) => setText(currentTarget.value)}
          onKeyDown={leaveOn("Enter", "ArrowDown")}
        />
      </label>
      <select
        aria-label="Filter by field"
        value={query.field}
        onChange={({ currentTarget }) => go({ ...ANEW, field: currentTarget.value })}
      >
        <option value="">Any fields</option>
        {fields.map((name) => (
          <option key={name} value={name}>{`has ${name}`}</option>
        ))}
        {fields.map((name) => (
          <option key={`!${name}`} value={`!${name}`}>{`lacks ${name}`}</option>
        ))}
      </select>
      {labels.size > 0 && (
        <select
          aria-label="Filter by label"
          value={query.label}
          onChange={({ currentTarget }) => go({ ...ANEW, label: currentTarget.value })}
        >
          <option value="">Any label</option>
          {status.unlistedLabels > 0 && (
            <option disabled>{counted(status.unlistedLabels, "more label")}: search for those</option>
          )}
          {!isScanned && <option disabled>The scan may find more</option>}
          {labelChoices}
        </select>
      )}
      <form class="joined" onSubmit={submit}>
        <select
          aria-label="Jump by"
          value={by}
          onChange={({ currentTarget }) => setBy(currentTarget.value as typeof by)}
        >
          {Object.entries(JUMPS).map(([name, title]) => (
            <option key={name} value={name}>
              {title}
            </option>
          ))}
        </select>
        <input
          ref={jump}
          type="text"
          enterkeyhint="go"
          spellcheck={false}
          placeholder={HINTS[by]}
          aria-label="Jump to"
          onKeyDown={leaveOn("Escape")}
        />
      </form>
      <div class="joined layouts">
        {(["grid", "table"] as const).map((name) => (
          <IconButton
            key={name}
            icon={name}
            label={`Show as a ${name}`}
            isPressed={layout === name}
            onClick={() => go({ layout: name }, { isPassing: true })}
          />
        ))}
      </div>
    </div>
  );
}

const byName = new Intl.Collator("en", { numeric: true });

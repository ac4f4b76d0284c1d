// Small parts that several views use.

import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Cause } from "../lib/index.js";
import { sentence } from "./format.js";
import { unlessForbidden } from "./saving.js";

const ICONS = {
  grid: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  table: "M4 6h16M4 12h16M4 18h16",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM20 20l-4-4",
  previous: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
  close: "M6 6l12 12M18 6L6 18",
  download: "M12 4v11M7 10l5 5 5-5M5 20h14",
  theme: "M20 14.5A8 8 0 0 1 9.5 4a8 8 0 1 0 10.5 10.5z",
  shards: "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5",
  mark: "M6 21V4h12l-3 4.5 3 4.5H6",
  drop: "M12 16V5M7 9l5-5 5 5M4 15v5h16v-5",
};

export function Icon({ name }: { name: keyof typeof ICONS }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

interface IconButtonProps {
  icon: keyof typeof ICONS;
  label: string;
  onClick: () => void;
  isPressed?: boolean;
}

export function IconButton({ icon, label, onClick, isPressed }: IconButtonProps): JSX.Element {
  return (
    <button
      type="button"
      class={`square ${icon}-button`}
      title={label}
      aria-label={label}
      aria-pressed={isPressed}
      onClick={onClick}
    >
      <Icon name={icon} />
    </button>
  );
}

export function ThemeButton(): JSX.Element {
  const [theme, setTheme] = useState(() => unlessForbidden(() => localStorage.getItem("wds-theme")));
  useEffect(() => {
    if (theme) document.documentElement.dataset.theme = theme;
  }, [theme]);
  const toggle = () => {
    const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    const other = isDark ? "light" : "dark";
    unlessForbidden(() => localStorage.setItem("wds-theme", other));
    setTheme(other);
  };
  return <IconButton icon="theme" label="Light or dark" onClick={toggle} />;
}

interface ProblemProps {
  cause: Cause;
  severity?: "error" | "warning";
  children?: ComponentChildren;
}

/** An error or a finding, with its place and its remedy. */
export function Problem({ cause, severity = "error", children }: ProblemProps): JSX.Element {
  if (cause.kind === "cancelled") return <p class="notice">Cancelled. {children}</p>;
  const place = [cause.shard, cause.offset !== null && `offset ${cause.offset}`, cause.member].filter(Boolean);
  return (
    <div class={`problem ${severity}`}>
      <div>
        <strong>{sentence(cause.problem)}</strong>
        {place.length > 0 && (
          <p class="place">
            {place.map((part, at) => (
              <bdi key={at}>{part}</bdi>
            ))}
          </p>
        )}
        <p>{`${cause.remedy}.`.split("`").map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}</p>
      </div>
      {children}
    </div>
  );
}

/** A failure that another try may mend. */
export function Retry({ cause, onRetry }: { cause: Cause; onRetry: () => void }): JSX.Element {
  return (
    <Problem cause={cause}>
      <button type="button" onClick={onRetry}>
        {cause.kind === "cancelled" ? "Go on" : "Try again"}
      </button>
    </Problem>
  );
}

export function OtherFolder({ pasted }: { pasted: string | undefined }): JSX.Element | null {
  if (pasted !== "name") return null;
  return (
    <p class="scope">The message names a file of this name in another folder. Check that this is the same shard.</p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Cause } from "../lib/index.js";
import type { Client } from "./client.js";
import type { Media } from "./protocol.js";

export const ClientContext = createContext<Client | undefined>(undefined);

export function useClient(): Client {
  return useContext(ClientContext) as Client;
}

export interface Answer<T> {
  /** It stays while the next one is on its way. */
  value?: T;
  failure?: Cause;
  isFresh: boolean;
  retry(): void;
}

/** Asks again whenever the question's parts change, and gives up a question that is out of date. */
export function useAnswer<T>(
  ask: (client: Client, signal: AbortSignal) => Promise<T> | undefined,
  ...parts: unknown[]
): Answer<T> {
  const [attempt, setAttempt] = useState(0);
  const [client, question] = [useClient(), JSON.stringify([parts, attempt])];
  const [answer, setAnswer] = useState<{ value?: T; failure?: Cause; question?: string }>({});
  useEffect(() => {
    const controller = new AbortController();
    const give = (outcome: object) => controller.signal.aborted || setAnswer({ ...outcome, question });
    ask(client, controller.signal)?.then(
      (value) => give({ value }),
      (failure) => give({ failure }),
    );
    return () => controller.abort();
  }, [client, question]);
  const isFresh = answer.question === question;
  return {
    value: answer.value,
    failure: isFresh ? answer.failure : undefined,
    isFresh,
    retry: () => setAttempt(attempt + 1),
  };
}

/** An address from which the browser shows the medium. It can run no script there, even in a tab of its own. */
export function useMediaUrl(media: Media | undefined): string | undefined {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    if (!media) return setUrl(undefined);
    if (media.kind === "svg") return setUrl(`data:image/svg+xml,${encodeURIComponent(media.text)}`);
    const made = URL.createObjectURL(media.blob);
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [media]);
  return url;
}

/** Keys that are pressed anywhere but in a form or a player. A list of choices has no use for Escape and the slash. */
export function useKeys(actions: Record<string, (() => void) | undefined>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useEffect(() => {
    const listen = (event: KeyboardEvent) => {
      const action = Object.hasOwn(latest.current, event.key) ? latest.current[event.key] : undefined;
      const own = event.key === "Enter" ? ", a, button, summary" : event.key === "Escape" ? "" : ", audio, video";
      const isTaken = (event.target as Element).closest?.(
        `input${["Escape", "/"].includes(event.key) ? "" : ", select"}${own}`,
      );
      if (!action || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, []);
}

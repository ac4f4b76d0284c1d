// Opens what the user gives or the address names.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Cause, Options } from "../lib/index.js";
import { Client } from "./client.js";
import { DatasetPage } from "./dataset-page.js";
import { droppedFiles, type Files, idOf } from "./dropping.js";
import { ClientContext } from "./hooks.js";
import type { Opening, Overview } from "./protocol.js";
import { go, numberIn, type Route, useRoute } from "./route.js";
import { READING_CHOICES, Welcome } from "./welcome.js";

/** The seconds for which a server may send nothing, unless the address says otherwise. */
const PATIENCE = 30;

interface Outcome {
  client?: Client;
  overview?: Overview;
  failure?: Cause;
}

export function App({ isServed }: { isServed: boolean }): JSX.Element {
  const route = useRoute();
  const [given, setGiven] = useState<{ name: string; id: string; files: Files }>();
  const [complaint, setComplaint] = useState<string>();
  const [{ client, overview, failure }, setOutcome] = useState<Outcome>({});
  const [attempt, setAttempt] = useState(0);
  const files = given && given.name === route.file && given.id === route.id ? given.files : undefined;
  const [address, options] = [route.src, JSON.stringify(readingOptions(route))];

  useEffect(() => {
    const opening = openingOf(isServed, files, address, JSON.parse(options), numberIn(route.stall_timeout) || PATIENCE);
    const client = opening && new Client();
    setOutcome({ client });
    if (!opening || !client) return;
    client.open(opening).then(
      (overview) => setOutcome({ client, overview }),
      (failure) => setOutcome({ failure }),
    );
    return () => client.close();
  }, [isServed, files, address, options, attempt]);

  const openFiles = (files: Files) => {
    const name = files.map(([path]) => path.split("/")[0] ?? "").sort()[0];
    setComplaint(name ? undefined : "That folder holds no files.");
    if (!name) return;
    const id = idOf(files);
    setGiven({ name, id, files });
    // A link cannot hold files. With the same ones, the rest of it applies.
    if (name === route.file && id === (route.id ?? id)) go({ id }, { isPassing: true });
    else go({ file: name, id }, { from: readingOptions(route) });
  };
  const openAddress = (src: string) => {
    setComplaint(src ? undefined : "Type an address first.");
    if (!src) return;
    setAttempt(attempt + 1);
    go({ src }, { from: readingOptions(route) });
  };
  const isDragging = useDrops(isServed ? undefined : openFiles);

  return (
    <ClientContext.Provider value={client}>
      {overview ? (
        <DatasetPage key={route.id} overview={overview} route={route} canOpen={!isServed} />
      ) : (
        <Welcome {...{ route, failure, isServed, openFiles, openAddress }} isOpening={client !== undefined} />
      )}
      {complaint && (
        <button type="button" class="complaint" aria-live="assertive" onClick={() => setComplaint(undefined)}>
          {complaint}
        </button>
      )}
      {isDragging && <div class="drop-cover">Drop to open</div>}
    </ClientContext.Provider>
  );
}

function readingOptions(route: Route): Route {
  return Object.fromEntries(Object.entries(route).filter(([name]) => Object.hasOwn(READING_CHOICES, name)));
}

function openingOf(
  isServed: boolean,
  files: Files | undefined,
  address: string | undefined,
  options: Options,
  patience: number,
): Opening | undefined {
  if (isServed) return { kind: "served", patience };
  if (files) return { kind: "files", files, options, patience };
  return address ? { kind: "address", address, options, patience } : undefined;
}

/** Returns whether files are being dragged over the page. */
function useDrops(open: ((files: Files) => void) | undefined): boolean {
  const [isDragging, setDragging] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", act: (event: DragEvent) => void) => {
      const listen = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        act(event);
      };
      addEventListener(type, listen, { signal: listening.signal });
    };
    on("dragover", () => setDragging(open !== undefined));
    on("dragleave", (event) => event.relatedTarget || setDragging(false));
    on("drop", (event) => {
      setDragging(false);
      void droppedFiles(event.dataTransfer as DataTransfer).then(open);
    });
    return () => listening.abort();
  }, [open]);
  return isDragging;
}

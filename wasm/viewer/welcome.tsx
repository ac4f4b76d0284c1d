// The page before a dataset is open.

import type { JSX } from "preact";
import type { Cause } from "../lib/index.js";
import { chosenFiles, type Files } from "./dropping.js";
import { Empty, Icon, Problem, ThemeButton } from "./parts.js";
import { go, link, type Route } from "./route.js";

const SAMPLE_DATASET = "sample/landscapes.manifest.json";

/** The options that change what a sample is. The first value is the default. */
export const READING_CHOICES = {
  key_cut: { title: "A key ends at this dot", values: ["first", "last"] },
  on_duplicate: { title: "When a field comes twice", values: ["fail", "split", "first", "last"] },
  allow_missing_end: { title: "Accept a shard without an end marker", values: ["false", "true"] },
};

interface Props {
  route: Route;
  failure: Cause | undefined;
  isServed: boolean;
  isOpening: boolean;
  openFiles: (files: Files) => void;
  openAddress: (address: string) => void;
}

export function Welcome({ route, failure, isServed, isOpening, openFiles, openAddress }: Props): JSX.Element {
  if (isOpening || (isServed && !failure)) {
    return (
      <Empty title="Opening…">
        <bdi>{route.file ?? route.src?.replace(/\?.*|(?<=\/\/)[^/]*@/g, "")}</bdi>
        {!isServed && (
          <a class="button" href={link({}, {})}>
            Cancel
          </a>
        )}
      </Empty>
    );
  }
  const choose = ({ currentTarget }: { currentTarget: HTMLInputElement }) => {
    openFiles(chosenFiles(currentTarget.files));
    currentTarget.value = "";
  };
  const submit = (event: Event) => {
    event.preventDefault();
    openAddress(String(new FormData(event.target as HTMLFormElement).get("address")).trim());
  };
  return (
    <main class="welcome">
      <header>
        <img src="icon.svg" alt="" width="44" height="44" />
        <div>
          <h1>wds viewer</h1>
          <p>Look into WebDataset shards of any size. Nothing is uploaded.</p>
        </div>
        <ThemeButton />
      </header>
      {failure && <Problem cause={failure} />}
      {route.file && !failure && (
        <p class="notice">
          This link shows <bdi>{route.file}</bdi>. Open that again to get back to the same place.
        </p>
      )}
      <section class="drop-zone" hidden={isServed}>
        <Icon name="drop" />
        <h2>Drop shards or a folder here</h2>
        <p>Plain, gzip or zstd, with or without a manifest</p>
        <div class="row">
          <label class="button primary">
            Choose files
            <input type="file" multiple onChange={choose} />
          </label>
          <label class="button">
            Choose a folder
            <input type="file" ref={(input) => input?.setAttribute("webkitdirectory", "")} onChange={choose} />
          </label>
        </div>
      </section>
      <form class="row" onSubmit={submit} hidden={isServed}>
        <input
          name="address"
          type="text"
          required
          spellcheck={false}
          defaultValue={route.src}
          aria-label="URL, brace list or manifest"
          placeholder="https://host/train-{000000..000999}.tar, or a manifest's URL"
        />
        <button type="submit">Open</button>
      </form>
      <footer class="row" hidden={isServed}>
        <details open={Object.keys(READING_CHOICES).some((name) => route[name])}>
          <summary>Reading options</summary>
          {Object.entries(READING_CHOICES).map(([name, { title, values }]) => (
            <label key={name}>
              {title}
              <select
                value={route[name] ?? values[0]}
                onChange={({ currentTarget }) => go({ [name]: currentTarget.value }, { isPassing: true })}
              >
                {values.map((value) => (
                  <option key={value}>{value}</option>
                ))}
              </select>
            </label>
          ))}
        </details>
        <button type="button" onClick={() => openAddress(SAMPLE_DATASET)}>
          Try the sample dataset
        </button>
      </footer>
    </main>
  );
}

// The samples that the user has marked. They outlast a reload of the tab.

import { createContext } from "preact";
import { useState } from "preact/hooks";
import type { Spot } from "./protocol.js";
import { spotIn, spotText } from "./route.js";
import { unlessForbidden } from "./saving.js";

export interface Marks {
  spots: Spot[];
  has(spot: Spot): boolean;
  toggle(spot: Spot): void;
  clear(): void;
}

export const MarksContext = createContext<Marks>(undefined as never);

/** `dataset` tells one dataset's marks from another's. */
export function useMarks(dataset: string): Marks {
  const name = `wds-marks ${dataset}`;
  const [marked, setMarked] = useState(
    () =>
      new Set(
        unlessForbidden(() => sessionStorage.getItem(name))
          ?.split(" ")
          .filter(Boolean),
      ),
  );
  const keep = (now: Set<string>) => {
    unlessForbidden(() => sessionStorage.setItem(name, [...now].join(" ")));
    return now;
  };
  return {
    spots: [...marked].map((text) => spotIn(text) as Spot),
    has: (spot) => marked.has(spotText(spot)),
    toggle: (spot) =>
      setMarked((before) => {
        const now = new Set(before);
        if (!now.delete(spotText(spot))) now.add(spotText(spot));
        return keep(now);
      }),
    clear: () => setMarked(keep(new Set())),
  };
}

// Reading every byte. It goes on whichever view the user turns to.

import type { PlacedFinding, Status } from "../protocol.js";
import type { Library } from "./library.js";

/** After these, the rest of a shard was not read. */
const ENDS_READING = [
  "io",
  "denied",
  "not_found",
  "replaced",
  "command_failed",
  "unsupported",
  "bad_compression",
  "not_tar",
];

export class Verification {
  state: Status["verification"];
  /** Those of the last run that came to its end. */
  findings: PlacedFinding[] | undefined;

  constructor(private readonly library: Library) {}

  async run(signal: AbortSignal): Promise<void> {
    const { dataset } = this.library;
    this.state = 0;
    try {
      const onProgress = (shardsDone: number) => void (this.state = shardsDone / dataset.shardCount);
      const { findings } = await dataset.check({ signal, onProgress });
      signal.throwIfAborted();
      this.findings = this.library.placed(findings, [...Array(dataset.shardCount).keys()]);
      this.state = findings.some(({ kind }) => ENDS_READING.includes(kind)) ? "partial" : "whole";
    } catch (error) {
      this.state = signal.aborted ? "cancelled" : "partial";
      if (!signal.aborted) throw error;
    }
  }
}

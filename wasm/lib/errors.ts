/** What went wrong, where, and what to do about it. */
export interface Cause {
  /** The exact cause, such as `truncated` or `not_found`. */
  readonly kind: string;
  /** The place, the problem and the remedy in one line. */
  readonly message: string;
  /** The shard's address, with credentials masked. */
  readonly shard: string | null;
  /** In the decompressed shard. */
  readonly offset: number | null;
  readonly member: string | null;
  readonly problem: string;
  readonly remedy: string;
}

/** One thing that a check found amiss. */
export interface Finding extends Cause {
  /** An error means that samples are lost, split or damaged, or that the manifest is stale. */
  readonly severity: "error" | "warning";
  /** 1, or more if it sums up those that are not listed. */
  readonly count: number;
}

/** Every error and warning of wds. */
export class WdsError extends Error implements Cause {
  declare readonly kind: string;
  declare readonly shard: string | null;
  declare readonly offset: number | null;
  declare readonly member: string | null;
  declare readonly problem: string;
  declare readonly remedy: string;

  constructor(cause: Cause) {
    super(cause.message);
    Object.assign(this, causeOf(cause));
  }

  override get name(): string {
    return "WdsError";
  }
}

/** The parts as a plain object, which can be posted to another thread. */
export function causeOf({ kind, message, shard, offset, member, problem, remedy }: Cause): Cause {
  return { kind, message, shard, offset, member, problem, remedy };
}

/** The core calls this. */
export function errorFrom(message: string, parts: string): WdsError {
  return new WdsError({ ...JSON.parse(parts), message });
}

/** The core calls this. */
export function findingFrom(error: WdsError, severity: Finding["severity"], count: number): Finding {
  return { ...causeOf(error), severity, count };
}

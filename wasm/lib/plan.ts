import type { core } from "./core.js";
import type { Layout } from "./sample.js";
import { layoutOf } from "./unpack.js";

/** Which samples each rank gets at each step. Every shell of wds computes the same plan. */
export class Plan {
  readonly epoch: number;
  /** 0, unless the plan was resumed. */
  readonly firstStep: number;
  /** The step after every rank's last. */
  readonly endStep: number;
  /** The samples that the tail `drop` leaves out, or with `batch_by` or `pack_by` the batches or rows. */
  readonly dropped: number;

  /** @internal */
  constructor(private readonly plan: core.Plan) {
    const [epoch = 0, firstStep = 0, endStep = 0, dropped = 0] = plan.summary();
    [this.epoch, this.firstStep, this.endStep, this.dropped] = [epoch, firstStep, endStep, dropped];
  }

  /** The samples' numbers count through all shards. The last `padding` of them only fill the batch. */
  batch(rank: number, step: number): { samples: number[]; padding: number } & Layout {
    const numbers = this.plan.batch(rank, step).values();
    const next = () => numbers.next().value as number;
    return { padding: next(), ...layoutOf(next), samples: Array.from(numbers) };
  }

  /** The state from which a loader resumes at this step. */
  state(step: number): Uint8Array {
    return this.plan.state(step);
  }
}

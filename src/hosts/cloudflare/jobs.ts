import type { Budget } from "../../kernel/metering/meter.js";
import type { RunJob } from "../../kernel/metering/offload.js";
import type { HeavyWork } from "./heavy-work.js";

const BUDGET: Budget = { steps: 5_000_000, countsRisks: true };

export const createRunJob =
  (heavy: HeavyWork): RunJob =>
  async (job, turn) => {
    const { runJob } = await import("../../kernel/metering/jobs.js");
    return heavy.run(turn, () => runJob(job, BUDGET));
  };

import type { RunJob } from "../../kernel/metering/offload.js";

export const runJob: RunJob = async (job) => (await import("../../kernel/metering/jobs.js")).runJob(job);

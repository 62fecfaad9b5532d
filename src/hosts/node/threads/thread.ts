// The worker thread for metered work that is too long for the serving thread.
import { runJob } from "../../../kernel/metering/jobs.js";
import { serveJobs } from "./serve-jobs.js";

serveJobs((job: string) => runJob(job, { steps: 30_000_000, countsRisks: false }));

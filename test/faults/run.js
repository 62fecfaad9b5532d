// npm run test:faults. See docs/faults.md.
import { InvalidArgumentError, Option, program } from "commander";
import { runFaults } from "./harness.js";

const DATABASES = ["sqlite", "postgres", "workerd"];

function count(text) {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number above 0.");
}

const { database, ...options } = program
  .name("npm run test:faults --")
  .option("--kills <n>", "how many times to kill a server", count, 100)
  .option("--seed <text>", "chooses the faults' moments and the traffic", "1")
  .addOption(new Option("--database <kind>", "only this one").choices(DATABASES))
  .option("--broken", "use a copy of the build that answers before it commits, which must fail")
  .option("--no-mount", "stand in for a full disk with a file-size limit, though mounting is allowed")
  .parse()
  .opts();

const stopping = new AbortController();
process.on("SIGTERM", () => stopping.abort()).on("SIGINT", () => stopping.abort());

for (const kind of database ? [database] : DATABASES) {
  if (stopping.signal.aborted) break;
  const progress = ({ kills }) => console.error(`${kind}: ${kills} of ${options.kills} kills`);
  const report = await runFaults({ ...options, database: kind, signal: stopping.signal, progress });
  console.log(JSON.stringify(report, null, 2));
  if (report.problems.length > 0) process.exitCode = 1;
}

// npm run test:faults: kills servers under traffic, and checks that nothing acknowledged is lost. docs/performance.md
// says what is promised. It prints a JSON report for each database, and exits with 1 if `problems` is not empty.
// SIGTERM to this process ends the faults early, and the checks still run. `npm run test:all` makes a run of three
// kills on each, and runs with --broken. A seed does not fix the scheduling, so runs still differ.
//
// `sqlite` has one server. `postgres` has two, on a throwaway PostgreSQL with fsync on. `workerd` is the Worker in
// Cloudflare's own runtime, after `npm ci --prefix deploy/cloudflare`. There, dead calls are marked `interrupted` when
// the object next starts, which takes a request or its alarm.
//
// There are six kinds of traffic, each in kinds/ with its checks, and each with its counts in the report:
// - `writes`: plain calls twelve at a time, calls of 140 KB, compare-and-swap appends to two objects, imports of two
//   rows, calls with three-use tokens, calls sent twice under one idempotency key, leases and submissions, and calls to
//   a loopback upstream that hangs, drops or cuts its answer short.
// - `commands`: commands on a `grammar machine join`, which is killed once in four kills. On PostgreSQL, some go
//   through the node that does not hold its link.
// - `scripts`: scripts of five writes, some of which pause for approval and are sent again.
// - `vaultLogins`: two logins at a loopback provider, whose access tokens last a second and whose refresh tokens rotate.
// - `clientLogin`: a client that keeps refreshing its token at the server's own OAuth endpoint.
// - `landings`: tasks that `grammar work run --worktree` lands in a git repository. It is killed once in ten kills.
//
// Half of the kills fall anywhere. The rest are aimed at a command, a script, either refresh, and the branch as it moves.
// `interrupted`, `answersLost` and `recoveredFromBranch` count what they cut short.
//
// Once in ten kills, PostgreSQL is stopped in fast and in immediate mode, and the disk is filled. `fillsFelt` counts
// the fills during which at least ten calls answered `unavailable`, and `disk` says how it was filled:
// - `tmpfs`: the database is on a tmpfs of its own, which is shrunk, and a file takes the rest. This needs the right to mount.
//   PostgreSQL is restarted afterwards, since a full disk can stop it.
// - `file-size limit`: `prlimit` forbids the server to write to files. SQLite only.
// - `none`: neither was possible.
//
// Afterwards it reads the database directly, and checks that:
// - every acknowledged receipt, object write, row, token and task is there;
// - each stored write has its receipt and the reverse, and no import is half applied;
// - no token made more calls than it spent, no task was accepted twice, and no request reached the upstream twice;
// - every idempotency key still gets an answer, and no call is left `running`;
// - no command or step of a script ran twice, each acknowledged one ran, and each step's receipt is under its script's;
// - the machine and the run came back by themselves;
// - the vault sent a refresh token twice only after a kill had lost the answer, and lost a login only if the provider
//   then refused it;
// - the client that logged in was never refused;
// - every task landed, each once, and the completed tasks and the branch's commits match one to one;
// - `grammar audit verify` passes.
import { InvalidArgumentError, Option, program } from "commander";
import { runFaults } from "./harness.js";

const DATABASES = ["sqlite", "postgres", "workerd"];

function count(text) {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number above 0.");
}

const { database, sandbox, ...options } = program
  .name("npm run test:faults --")
  .option("--kills <n>", "how many times to kill a server", count, 100)
  .option("--seed <text>", "chooses the faults' moments and the traffic", "1")
  .addOption(new Option("--database <kind>", "only this one").choices(DATABASES))
  .option("--no-sandbox", "run commands unconfined, where bubblewrap cannot start")
  .option("--broken", "send only writes, to a build that answers before it commits, which must fail")
  .option("--no-mount", "stand in for a full disk with a file-size limit, though mounting is allowed")
  .parse()
  .opts();

const sandboxEnv = sandbox ? {} : { GRAMMAR_NO_SANDBOX: "1" };
const stopping = new AbortController();
process.on("SIGTERM", () => stopping.abort()).on("SIGINT", () => stopping.abort());

for (const kind of database ? [database] : DATABASES) {
  if (stopping.signal.aborted) break;
  const progress = ({ kills }) => console.error(`${kind}: ${kills} of ${options.kills} kills`);
  const report = await runFaults({
    ...options,
    database: kind,
    sandboxEnv,
    signal: stopping.signal,
    progress,
  });
  console.log(JSON.stringify(report, null, 2));
  if (report.problems.length > 0) process.exitCode = 1;
}

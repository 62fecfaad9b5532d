import { once } from "node:events";
import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { LOCATING } from "../../executor/git.js";
import { requireStarted, retryingSetup } from "../../executor/sandbox/launch.js";
import { startProcess } from "../../executor/supervise.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../../kernel/json.js";
import { decodeTextFile } from "../../kernel/unicode.js";
import type { Usage } from "./budget.js";
import { explainFailure, refusalIn, type Status } from "./failure.js";
import type { Exit } from "./journal.js";
import type { Lease } from "./lease.js";
import { type Feedback, promptFor } from "./prompt.js";
import type { Run } from "./run.js";
import { Transcript } from "./transcript.js";
import { LONGEST_TIMER_MS, unlessAborted } from "./waiting.js";
import { Worker } from "./worker.js";
import { changedAt, hasChangedSince, readPlainFile } from "./worker-files.js";

/** A process that escaped the tree may hold the pipes open. */
const DRAIN_MS = 2000;

export interface Attempt {
  lease: Lease;
  feedback: Feedback;
  cwd: string;
  /** What the command needs of its clone. Without one, it works in the owner's folder. */
  access?: { writable: string[]; readable: string[] };
  /** A new folder for the files that the command is given. */
  folder: string;
  transcript: string;
}

export interface Ending extends Evidence {
  exit: Exit;
  reason?: string;
  usage?: Usage;
  /** The rate limit that a clean exit told of. It counts if the work then proves to be empty. */
  limit?: string;
}

/** Runs the command once, and ends all that it started. */
export async function attempt(run: Run, given: Attempt): Promise<Ending> {
  const { lease, cwd } = given;
  const files = writeFiles(run, given);
  const startedAt = changedAt(files.GRAMMAR_TASK_FILE);
  const worker = new Worker(run, given, files.GRAMMAR_MCP_CONFIG);
  const { status, output } = await retryingSetup(() => runCommand(run, given, worker, files)).finally(() =>
    worker.close(),
  );
  const { usage, failure } = worker.events ?? {};

  const ended = (exit: Exit, reason?: string): Ending => ({ exit, reason, usage, evidence: {} });
  const isClean = status?.[0] === 0 && failure === undefined;
  if (run.signal.aborted) return ended("interrupted");
  if (lease.signal.aborted) return ended("lease_lost");
  if (run.budget.spent && !isClean) return ended("interrupted", run.budget.spent.message);
  if (!status) return ended("timed_out", `It was still running after ${run.plan.attemptTimeout} s.`);
  // A known agent's JSON quotes all that it read and ran, so only its own word of a failure counts.
  const said = worker.events ? (failure ?? output.replace(/^\{.*$|.*\}$/gm, "")) : output;
  if (!isClean) {
    const { exit, reason } = explainFailure(status, said);
    return ended(exit, reason);
  }
  run.budget.requireReported(usage);
  const evidence = readEvidence(files.GRAMMAR_EVIDENCE_FILE);
  const limit = worker.events || !evidence.problem ? undefined : refusalIn(said);
  if (limit && !hasChangedSince(cwd, startedAt)) return ended("rate_limited", limit);
  return { exit: "clean", usage, limit, ...evidence };
}

/** There is no `status` if the command had to be ended. */
async function runCommand(
  run: Run,
  given: Attempt,
  worker: Worker,
  files: ReturnType<typeof writeFiles>,
): Promise<{ status?: Status; output: string }> {
  const { lease, feedback, cwd } = given;
  const inherited = Object.entries(run.secrets.inheritable()).filter(
    ([name]) => !lease.git || !LOCATING.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited),
    ...worker.env,
    ...files,
    PWD: cwd,
    GRAMMAR_URL: run.server.url,
    GRAMMAR_TOKEN: lease.token,
  };
  const { argv } = worker;
  const sandbox = await worker.confinement();
  const { child, endTree } = await startProcess({ command: { argv }, env, sandbox }, cwd, "pipe").catch(
    (error) => {
      throw new GrammarError(
        "unavailable",
        `The command cannot be started. ${messageOf(error)}`,
        `Check that ${run.plan.with ?? "what follows --"} runs in this terminal, and start the run again.`,
      );
    },
  );
  const exited = once(child, "exit") as Promise<Status>;
  const streams = [child.stdout, child.stderr] as Readable[];
  const transcript = new Transcript(given.transcript, run.secrets);
  for (const stream of streams) transcript.follow(stream);
  worker.events?.follow(child.stdout as Readable);
  const prompt = promptFor(lease.task, feedback, files.GRAMMAR_EVIDENCE_FILE, lease.git !== undefined);
  child.stdin?.on("error", () => {}).end(prompt);

  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), Math.min(run.plan.attemptTimeout * 1000, LONGEST_TIMER_MS));
  const status = await unlessAborted(
    exited,
    AbortSignal.any([late.signal, lease.signal, run.budget.deadline]),
  );
  clearTimeout(timer);
  await endTree();
  await unlessAborted(
    Promise.allSettled(streams.map((pipe) => finished(pipe))),
    AbortSignal.timeout(DRAIN_MS),
  );
  const output = transcript.close();
  for (const stream of [child.stdin, ...streams]) stream?.destroy();
  if (status) await requireStarted(child, output);
  return { status, output };
}

function writeFiles({ server }: Run, { folder, lease }: Attempt) {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const written = (name: string, content: object): string => {
    writeFileSync(join(folder, name), stringifyJson(content, 2), { mode: 0o600 });
    return join(folder, name);
  };
  const headers = { Authorization: `Bearer ${lease.token}` };
  return {
    GRAMMAR_TASK_FILE: written("task.json", lease.task),
    GRAMMAR_MCP_CONFIG: written("mcp.json", {
      mcpServers: { grammar: { type: "http", url: `${server.url}/api/mcp`, headers } },
    }),
    GRAMMAR_EVIDENCE_FILE: join(folder, "evidence.json"),
  };
}

const MAX_BYTES = 100_000;

interface Evidence {
  evidence: JsonObject;
  /** Why the file gave none. */
  problem?: string;
}

function readEvidence(file: string): Evidence {
  const unusable = (why: string): Evidence => ({ evidence: {}, problem: `Your evidence file ${why}` });
  try {
    const stats = lstatSync(file, { throwIfNoEntry: false });
    if (!stats) return unusable("was not written.");
    if (!stats.isFile()) return unusable("was not a plain file.");
    if (stats.size > MAX_BYTES) return unusable(`was over ${MAX_BYTES} bytes.`);
    const bytes = readPlainFile(file);
    const text = bytes && decodeTextFile(bytes);
    if (text === undefined) return unusable("was not text.");
    if (text.trim() === "") return unusable("was empty.");
    const evidence = parseJson(text);
    return isJsonObject(evidence) ? { evidence } : unusable("did not hold a JSON object.");
  } catch (error) {
    return unusable(`could not be read as JSON: ${messageOf(error)}`);
  }
}

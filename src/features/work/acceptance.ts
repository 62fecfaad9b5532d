import { type Answer, type Call, errorOf, type Failure as FailedCall } from "../../kernel/answer.js";
import type { Caller } from "../../kernel/caller.js";
import { runCheck } from "../../kernel/checks.js";
import type { CallContext, CallOptions } from "../../kernel/context.js";
import type { Executors } from "../../kernel/host/executor.js";
import { type Json, type JsonObject, textOf } from "../../kernel/json.js";
import type { Offload } from "../../kernel/metering/offload.js";
import { requireProcesses } from "../../kernel/process-result.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { piecesInBody, splitBody } from "../../kernel/syntax/body.js";
import { COMPOSERS_BY_KEY } from "../../kernel/syntax/escapes.js";
import type { Services } from "../../services.js";
import { checkDefinition } from "./definition/workspace.js";
import { environmentOf, WHOLE_REFERENCE, withEvidence } from "./evidence.js";
import { isMachineAway } from "./machines.js";
import { changedPaths, protectedRefusal } from "./protected.js";
import {
  type AcceptanceTest,
  checksOf,
  defaultInvariant,
  hiddenInvariant,
  keyOf,
  runsCommands,
  type Spec,
  specOf,
  type TestResult,
} from "./spec.js";
import { rootOf } from "./store.js";
import type { TaskRecord } from "./tables.js";

const COMMAND_TIMEOUT_MS = 10 * 60 * 1000;
const OUTPUT_CHARS = 4000;
/** How a shell says that it could not find or start the program. */
const NOT_STARTED = [126, 127];

export interface TestRun {
  directory: Directory;
  executors: Executors;
  context: CallContext;
  /** The task's creator, on whose authority the tests run. */
  creator: Caller;
  /** Absent before the task exists. */
  task?: string;
  evidence: JsonObject;
  /** Where its commands run. */
  machine: string | null;
  /** A checkout, in place of the workspace. */
  cwd?: string;
}

/** The tests' results, in order, or else the one result of a `setup` that failed. */
export async function runSpec(
  { setup, acceptance }: Pick<Spec, "setup" | "acceptance">,
  run: TestRun,
): Promise<TestResult[]> {
  const [prepared] = setup ? await runTests([{ command: setup, layer: "setup" }], run) : [];
  return prepared?.passed === false ? [{ ...prepared, failure_class: "setup" }] : runTests(acceptance, run);
}

/** Runs tests one after another, each as a call with its own receipt, and holds no transaction meanwhile. */
async function runTests(tests: AcceptanceTest[], run: TestRun): Promise<TestResult[]> {
  const results: TestResult[] = [];
  for (const [index, test] of tests.entries()) {
    run.context.progress({ progress: index, total: tests.length });
    const { call, options } = await callOf(test, run);
    // A hidden test's receipt is linked to nothing that the worker can read.
    const links = test.hidden ? { parent: undefined, task: undefined } : { task: run.task };
    const answer = await run.context.call(call, {
      caller: run.creator,
      timeoutMs: test.timeout_ms,
      cwd: run.cwd,
      machine: run.machine ?? undefined,
      isTaskCommand: call.key === "LOCAL_EXEC",
      isTest: true,
      ...links,
      ...options,
    });
    run.context.signal.throwIfAborted();
    if (!answer.ok) await requireVerdict(answer, run);
    const { check, ...verdict } = await judge(test, answer, run.context.offload);
    results.push({
      ...verdict,
      passed: verdict.status === "passed",
      invariant: test.hidden
        ? hiddenInvariant(test, index)
        : (test.invariant ?? check ?? defaultInvariant(test)),
      layer: test.hidden ? "hidden test" : (test.layer ?? keyOf(test)),
      receipt: answer.receipt,
      hidden: test.hidden || undefined,
    });
  }
  return results;
}

/** A failure of the server's own, or of its machine, says nothing about the work, and counts no attempt. */
async function requireVerdict(answer: FailedCall, { executors, machine }: TestRun): Promise<void> {
  const error = errorOf(answer);
  if (isServersFault(answer) || isMachineAway(error)) throw error;
  // A silent link looks like a slow test, and a shutdown like a crashed one. So the machine must still answer.
  if (machine) await (await executors.on(machine)).sandboxStatus();
}

/** `unavailable` alone does not tell: it is also the answer when the program under test will not start. */
const isServersFault = ({ error, stopping, database_down, disk_full, sandbox, limit }: FailedCall): boolean =>
  error === "internal" ||
  Boolean(stopping || database_down || disk_full) ||
  sandbox === "unavailable" ||
  limit === "machine_calls";

async function callOf(
  test: AcceptanceTest,
  { directory, task = "", evidence }: TestRun,
): Promise<{ call: Call; options?: Partial<CallOptions> }> {
  const key = keyOf(test);
  const { command, url } = test;
  if (command)
    return {
      call: { key, args: [command] },
      options: { env: environmentOf(task, evidence), timeoutMs: test.timeout_ms ?? COMMAND_TIMEOUT_MS },
    };
  const compose = COMPOSERS_BY_KEY.get(key);
  if (url)
    return {
      call: { key, args: [withEvidence(url, evidence, compose)] },
      options: { addressIsAuthors: !WHOLE_REFERENCE.test(url) },
    };
  const row = await directory.catalog.find(key);
  // A body is split before evidence goes in, so a pipe in the evidence stays data.
  const count = row ? piecesInBody(row.definition.input_schema) : 1;
  const { args = [] } = test;
  const values = typeof args === "string" ? splitBody(args, count).map((piece) => piece || null) : args;
  return { call: { key, args: withEvidence(values, evidence, compose) as Call["args"] } };
}

type Verdict = Pick<TestResult, "status" | "failure_class" | "message" | "output"> & { check?: string };

async function judge(test: AcceptanceTest, answer: Answer, offload: Offload): Promise<Verdict> {
  if (!answer.ok)
    return {
      ...kindOfFailure(answer),
      message: answer.message,
      output: outputOf([answer.stdout, answer.stderr, answer.body]),
    };
  for (const check of checksOf(test)) {
    const message = await runCheck(check, answer.result, offload);
    if (message)
      return {
        status: "failed",
        failure_class: "expectation",
        check,
        message,
        output: outputOf([answer.result]),
      };
  }
  return { status: "passed" };
}

function kindOfFailure({ error, exit_code, status }: FailedCall): Verdict {
  if (error === "timeout") return { status: "could_not_run", failure_class: "timeout" };
  if (typeof exit_code === "number" && !NOT_STARTED.includes(exit_code))
    return { status: "failed", failure_class: "expectation" };
  // The thing under test answered, and its answer was no.
  return {
    status: status !== undefined || error === "not_found" ? "failed" : "could_not_run",
    failure_class: "error",
  };
}

/** The end of each output, where test runners put their verdict. */
function outputOf(outputs: (Json | undefined)[]): string | undefined {
  const texts = outputs.map((output) => textOf(output ?? "")).filter(Boolean);
  return (
    texts.map((text) => (text.length > OUTPUT_CHARS ? `…${text.slice(-OUTPUT_CHARS)}` : text)).join("\n") ||
    undefined
  );
}

/** Runs a task's tests in the workspace itself. If a protected file has changed, the only result is a refusal. */
export async function testInWorkspace(
  { executors, directory, authority, ledger }: Services,
  task: TaskRecord,
  evidence: JsonObject,
  context: CallContext,
): Promise<TestResult[]> {
  const { machine } = task;
  if (machine && runsCommands(specOf(task))) requireProcesses(await executors.on(machine));
  const changedBefore = await changedPaths(executors, task);
  if (changedBefore.length > 0) return [protectedRefusal(changedBefore)];
  const root = await rootOf(ledger.store.db, task);
  const redefined = await checkDefinition(executors, root, "committed");
  if (redefined) return [redefined];
  const creator = await authority.callerNamed(task.creator);
  const run = { directory, executors, context, creator, task: task.task_id, machine, evidence };
  const { setup, acceptance } = specOf(task);
  if (setup) {
    const [failed = await checkDefinition(executors, root, "set up")] = await runSpec(
      { setup, acceptance: [] },
      run,
    );
    if (failed) return [failed];
  }
  const results = await runSpec({ acceptance }, run);
  // The workspace is live, so the files may have been changed while the tests ran.
  const changed = await changedPaths(executors, task);
  const refused =
    changed.length > 0 ? protectedRefusal(changed) : await checkDefinition(executors, root, "tested");
  return refused ? [refused] : results;
}

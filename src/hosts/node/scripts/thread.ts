// The worker thread that runs one script at a time.
import { constants, getPriority, setPriority } from "node:os";
import { parentPort, workerData } from "node:worker_threads";
import { failureOf } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import { createQuickJs, ScriptRun } from "../../shared/scripts/script-run.js";
import type { Reply, Request, ThreadData } from "./scripts.js";

const { module, limits } = workerData as ThreadData;
const vm = createQuickJs(module);
let run: ScriptRun;

// Only on Linux is a priority the thread's own. Elsewhere this would slow the whole server.
// One that is lower already, as under `nice`, may not be raised.
if (process.platform === "linux")
  setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));

function outcomeOf(request: Request): Reply["outcome"] {
  try {
    if ("code" in request) run = new ScriptRun(vm, request, limits);
    return { ok: true, step: run.step("code" in request ? undefined : request) };
  } catch (error) {
    if (error instanceof GrammarError) return failureOf(error);
    throw error;
  }
}

parentPort?.on("message", (request: Request) =>
  parentPort?.postMessage({ outcome: outcomeOf(request), heldBytes: vm.heldBytes }),
);

import { GrammarError } from "./errors.js";
import type { Executor, ProcessOutcome, RunProcess } from "./host/executor.js";
import type { Json, JsonLimits } from "./json.js";
import { resultOfBytes } from "./media.js";

export function requireProcesses({ machine, runProcess, insteadOfFlags, isCommand }: Executor): RunProcess {
  if (runProcess) return runProcess;
  if (isCommand)
    throw new GrammarError(
      "disabled",
      "No server is running on this data folder, and commands need one.",
      "Start it with `grammar serve --workspace . --allow-exec`. If one is running, give this terminal the same GRAMMAR_DATA or --data.",
    );
  throw new GrammarError(
    "disabled",
    `${machine ? `The machine ${machine}` : "This server"} does not run commands.`,
    insteadOfFlags ?? `Ask the owner to ${machine ? "join" : "start"} it with --allow-exec.`,
  );
}

/** A command's standard output, or a failure that carries all that it printed. */
export async function resultOfProcess(
  { exitCode, stdout, stderr }: ProcessOutcome,
  limits: JsonLimits,
): Promise<Json> {
  const result = await resultOfBytes(stdout, undefined, limits);
  if (exitCode === 0) return result;
  throw new GrammarError(
    "upstream_error",
    `The command exited with status ${exitCode}.`,
    "Read stderr and stdout for the cause.",
    {
      ran: true,
      exit_code: exitCode,
      stderr: new TextDecoder().decode(stderr),
      stdout: result,
    },
  );
}

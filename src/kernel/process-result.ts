import { GrammarError } from "./errors.js";
import type { Host, ProcessOutcome, RunProcess } from "./host/host.js";
import type { Json, JsonLimits } from "./json.js";
import { resultOfBytes } from "./media.js";

export function requireProcesses(host: Host): RunProcess {
  if (host.runProcess) return host.runProcess;
  throw new GrammarError(
    "disabled",
    "This server does not run commands.",
    "Ask the owner to start it with --allow-exec.",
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

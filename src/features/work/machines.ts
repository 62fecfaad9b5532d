import { type Caller, outOfScope } from "../../kernel/caller.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { Executors } from "../../kernel/host/executor.js";
import { isLinkFailure } from "../../kernel/machines/failures.js";
import { requireProcesses } from "../../kernel/process-result.js";
import type { Services } from "../../services.js";
import { runsCommands, type Spec } from "./spec.js";

/** A machine was away, or was cut off. That says nothing about the work, and passes when it is back. */
export const isMachineAway = (error: unknown): error is GrammarError =>
  error instanceof GrammarError && isLinkFailure(error);

export function unlessAway(error: unknown): undefined {
  if (!isMachineAway(error)) throw error;
}

/** An agent row may act as the owner, but its tools bound it as a scope does. */
const choosesComputer = ({ kind, isNarrowed }: Caller): boolean => kind === "owner" && !isNarrowed;

/** A task that names no machine, and whose author cannot run its commands on the server, goes where LOCAL_EXEC runs. */
export async function defaultMachine(
  { directory, host }: Services,
  author: Caller,
  spec: Spec,
): Promise<string | undefined> {
  if (!runsCommands(spec) || (choosesComputer(author) && host.executor.runProcess)) return undefined;
  return (await directory.catalog.find("LOCAL_EXEC"))?.definition.machine ?? undefined;
}

/** The owner chooses any machine. Anyone else gets only the computer on which LOCAL_EXEC would run their command. */
export async function checkMachine(services: Services, caller: Caller, spec: Spec): Promise<void> {
  const { machine } = spec;
  if (!machine && !runsCommands(spec)) return;
  const exec = (await services.directory.catalog.find("LOCAL_EXEC"))?.definition;
  if (machine !== (exec?.machine ?? undefined) && !choosesComputer(caller))
    throw new GrammarError(
      "scope_mismatch",
      `Only the owner may put a task on ${machine ? quoted(machine) : "the server"}, where LOCAL_EXEC does not run.`,
      `Set machine to "${exec?.machine ?? ""}", or ask the owner to do it.`,
    );
  if (machine && exec && !caller.mayCallUnasked(exec)) throw outOfScope("LOCAL_EXEC");
  await requireAble(services.executors, caller, spec);
}

async function requireMachine(executors: Executors, machine: string): Promise<void> {
  if ((await executors.names()).includes(machine)) return;
  throw new GrammarError(
    "not_found",
    `There is no machine ${quoted(machine)}.`,
    "The owner sees the names with `grammar machine list`, and adds one with `grammar machine add NAME`.",
    { argument: "machine" },
  );
}

/** A task can be made for a machine that is away, and waits for it. */
async function requireAble(executors: Executors, caller: Caller, spec: Spec): Promise<void> {
  if (spec.machine) await requireMachine(executors, spec.machine);
  const executor = await executors.on(spec.machine).catch(unlessAway);
  if (!executor || executor.runProcess || !(spec.setup || spec.acceptance.some(({ command }) => command)))
    return;
  const joined = !spec.machine && caller.kind === "owner" ? await executors.names() : [];
  if (joined.length === 0) return void requireProcesses(executor);
  throw new GrammarError(
    "disabled",
    "This server does not run commands, and the task names no machine.",
    `Name its machine (${joined.join(", ")}), as with --machine ${joined[0]}.`,
    { argument: "machine" },
  );
}

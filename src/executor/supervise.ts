import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { statSync } from "node:fs";
import type { Socket } from "node:net";
import { errorCode, GrammarError, quoted } from "../kernel/errors.js";
import type { ProcessRequest } from "../kernel/host/executor.js";
import { launch } from "./sandbox/launch.js";
import type { Confinement } from "./sandbox/policy.js";
import { type ChildProcess, ownScript, scrubbedEnvironment, start } from "./start.js";
import { type EndTree, TREE_VARIABLE, trackTree } from "./tree.js";

/** How long an idle reaper is kept, so that a run of short commands shares one. */
const LINGER_MS = 30_000;

const roots = new Map<string, number>();
let reaper: Socket | undefined;
let dismissal: NodeJS.Timeout | undefined;

/** Asks the reaper to end a tree if this process dies first, even by SIGKILL. Returns a function that cancels this. */
function endIfOrphaned(root: number, treeId: string): () => void {
  clearTimeout(dismissal);
  roots.set(treeId, root);
  if (reaper) reaper.write(`${treeId} ${root}\n`);
  else startReaper();
  return () => {
    if (!roots.delete(treeId)) return;
    reaper?.write(`${treeId}\n`);
    if (roots.size === 0) dismissal = setTimeout(dismiss, LINGER_MS).unref();
  };
}

function startReaper(): void {
  const child = start({
    command: ownScript(new URL("./reaper.js", import.meta.url)),
    env: scrubbedEnvironment(),
    stdio: ["pipe", "ignore", "ignore"],
    // A signal to this process's whole group must not reach it.
    detached: true,
  });
  const input = child.stdin as Socket;
  // The next tree starts another, which is told of them all.
  const forget = (): void => {
    if (reaper === input) reaper = undefined;
  };
  child.on("error", forget).on("exit", forget).unref();
  reaper = input.on("error", forget).unref();
  for (const [treeId, root] of roots) input.write(`${treeId} ${root}\n`);
}

function dismiss(): void {
  reaper?.end();
  reaper = undefined;
}

interface Started {
  child: ChildProcess;
  endTree: EndTree;
  /** Lets what the process left running outlive this one. */
  release(): void;
}

/** Starts a command that a user or a row named, so that it and all its descendants can be ended. */
export async function startProcess(
  { command, env = {}, sandbox }: Pick<ProcessRequest, "command" | "env"> & { sandbox: Confinement },
  workspace: string,
  input: "ignore" | "pipe" = "ignore",
): Promise<Started> {
  const [program = "", ...args] = "shell" in command ? [command.shell] : command.argv;
  refuseUnusable(program, args, env);
  const treeId = randomUUID();
  try {
    const child = launch(
      { command, cwd: workspace, env: { ...scrubbedEnvironment(), ...env, [TREE_VARIABLE]: treeId }, input },
      sandbox,
    );
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    const endTree = trackTree(child.pid, treeId);
    const release = endIfOrphaned(child.pid, treeId);
    return { child, endTree: (askFirst) => endTree(askFirst).finally(release), release };
  } catch (error) {
    throw explainFailure(
      errorCode(error),
      "shell" in command ? "The shell" : `The program ${quoted(program)}`,
      workspace,
    );
  }
}

function refuseUnusable(program: string, args: string[], env: Record<string, string>): void {
  if (program === "")
    throw new GrammarError("bad_arguments", "The command is empty.", "Give a command to run.");
  if ([program, ...args, ...Object.entries(env).flat()].some((text) => text.includes("\0"))) {
    throw new GrammarError(
      "bad_arguments",
      "A command's arguments and environment cannot hold a NUL character.",
      "Remove the NUL, or pass the data in a file or as base64.",
    );
  }
}

function explainFailure(code: string, subject: string, workspace: string): GrammarError {
  if (code === "E2BIG" || code === "ENAMETOOLONG") {
    return new GrammarError(
      "bad_arguments",
      "The command's arguments are too long for the operating system.",
      "Shorten them, or pass the data in a file.",
    );
  }
  const unavailable = (message: string, fix: string) => new GrammarError("unavailable", message, fix);
  // A missing working folder is reported with the same code as a missing program.
  if (code === "ENOENT" && !statSync(workspace, { throwIfNoEntry: false })) {
    return unavailable(
      "The working folder does not exist.",
      "Ask the owner to create it, or to change --workspace or the row's cwd.",
    );
  }
  if (code === "ENOENT") {
    return unavailable(
      `${subject} was not found.`,
      "Ask the owner to install it on that computer's PATH, or to give its full path in the row.",
    );
  }
  if (code === "EACCES") {
    return unavailable(
      `${subject} may not be run.`,
      "Ask the owner to check its permissions, and the workspace's.",
    );
  }
  return unavailable(
    `${subject} could not be started (${code}).`,
    "Call again, and tell the owner if it persists.",
  );
}

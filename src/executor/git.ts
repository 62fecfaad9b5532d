import { once } from "node:events";
import { devNull } from "node:os";
import { parse, resolve } from "node:path";
import type { Readable, Writable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { errorCode, GrammarError } from "../kernel/errors.js";
import { exactBytes, exactText } from "./exact-text.js";
import { launch, requireStarted, retryingSetup } from "./sandbox/launch.js";
import type { Confinement } from "./sandbox/policy.js";
import { type PipedProcess, scrubbedEnvironment } from "./start.js";

export interface GitOptions {
  /** A stream is only for unconfined git, since a sandbox may have to be started again. */
  input?: string | Readable;
  /** Takes the output as bytes, and is left open. */
  output?: Writable;
  env?: Record<string, string>;
  /** Exit codes beside 0 that are answers, and not failures. */
  allow?: number[];
}

/** Commands that, as we use them on commits and refs, run no filter, driver or hook. */
type PlainCommand =
  | "branch"
  | "cat-file"
  | "check-ref-format"
  | "config"
  | "diff"
  | "diff-tree"
  | "fetch"
  | "for-each-ref"
  | "index-pack"
  | "log"
  | "ls-tree"
  | "merge-base"
  | "rev-list"
  | "rev-parse"
  | "symbolic-ref"
  | "update-ref"
  | "var";

export type PlainArguments = [PlainCommand, ...string[]];

export interface GitOutcome {
  code: number;
  /** Without its last line feed. A name that is not UTF-8 can be given back in `input`, but not as an argument. */
  output: string;
}

/** Nobody is there to answer a hook or a key's passphrase, and nothing may be left running. */
const UNATTENDED = [
  `core.hooksPath=${devNull}`,
  "core.fsmonitor=false",
  "commit.gpgSign=false",
  "gc.auto=0",
  "maintenance.auto=false",
  "rerere.enabled=false",
  // A branch that the database says has moved must still have moved after a power cut.
  "core.fsync=committed,reference",
].flatMap((setting) => ["-c", setting]);

/** Set inside a hook or an alias, these would send every command to that repository. */
export const LOCATING = /^GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|PREFIX)$/;
/** A filter that a repository names runs with this environment. */
const OURS = /^(?:TERMINAL_KEY$|GRAMMAR_)/;
/** A confined filter may be a worker's code, so it gets only the basic variables and these. */
const FOR_GIT = /^(?:GIT_(?:CONFIG_(?:GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH|LFS_SKIP_SMUDGE)|XDG_CONFIG_HOME)$/;
const CONFINED_TIMEOUT_MS = 15 * 60 * 1000;

/** Nothing that confined git started outlives it, and a filter or a named pipe cannot hold it for ever. */
function endWithGit(child: PipedProcess): void {
  const end = (): void => {
    clearTimeout(timer);
    try {
      if (child.pid) process.kill(-child.pid, "SIGKILL");
    } catch {
      // Nothing was left.
    }
  };
  const timer = setTimeout(end, CONFINED_TIMEOUT_MS).unref();
  child.once("exit", end);
}

/** Runs git unconfined, which is only for the owner's own repository. */
export const git = (cwd: string, args: PlainArguments, options: GitOptions = {}): Promise<GitOutcome> =>
  confinedGit("unconfined", cwd, args, options);

/** Runs any command, in a repository whose settings and filters may be others'. */
export async function confinedGit(
  sandbox: Confinement,
  cwd: string,
  args: string[],
  options: GitOptions,
): Promise<GitOutcome> {
  const { input, output: sink } = options;
  const isConfined = sandbox !== "unconfined";
  const inherited = Object.entries(process.env).filter(([name]) =>
    isConfined
      ? name in scrubbedEnvironment() || FOR_GIT.test(name)
      : !LOCATING.test(name) && !OURS.test(name),
  );
  const argv = ["git", "-C", resolve(cwd), ...UNATTENDED, ...args];
  const env = { ...Object.fromEntries(inherited), GIT_TERMINAL_PROMPT: "0", LC_ALL: "C", ...options.env };
  const run = async () => {
    const request = { command: { argv }, env, cwd: parse(cwd).root || ".", input: "pipe" } as const;
    const child = launch(request, sandbox) as PipedProcess;
    if (isConfined) endWithGit(child);
    child.stdin.on("error", () => {});
    if (typeof input === "object") input.pipe(child.stdin);
    else child.stdin.end(exactBytes(input ?? ""));
    if (sink) child.stdout.pipe(sink, { end: false });
    const output = sink ? "" : buffer(child.stdout).then(exactText);
    return Promise.all([child, output, text(child.stderr), once(child, "close")]);
  };
  const { code, output, errors } = await retryingSetup(async () => {
    const [child, output, errors, [code]] = await run().catch((error: unknown) => {
      throw new GrammarError(
        "unavailable",
        `git could not be started (${errorCode(error)}).`,
        "Install it on the PATH.",
      );
    });
    await requireStarted(child, errors);
    return { code, output, errors };
  });
  if (code === 0 || options.allow?.includes(code)) return { code, output: output.replace(/\n$/, "") };
  throw new GrammarError(
    "unavailable",
    `git ${args[0]} failed: ${(errors || output).trim().slice(-1000) || "it was ended, or took too long"}`,
    "Mend the repository as git says, and try again.",
  );
}

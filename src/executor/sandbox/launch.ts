import { once } from "node:events";
import { accessSync, constants, mkdtempSync, readFileSync, rm, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, isAbsolute, join, resolve } from "node:path";
import type { Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { type ChildProcess, type PipedProcess, type StartRequest, start } from "../start.js";
import { TREE_VARIABLE } from "../tree.js";
import { bubblewrapArguments } from "./bubblewrap.js";
import { type Confinement, realPath, rules, type SandboxPolicy } from "./policy.js";
import { seatbeltProfile } from "./seatbelt.js";

const SANDBOX_EXEC = "/usr/bin/sandbox-exec";

export type LaunchRequest = Pick<StartRequest, "command" | "env"> & { cwd: string; input: "ignore" | "pipe" };

/** Starts a process in a session of its own, which sets its tree apart and leaves it no terminal to type into. */
export function launch({ command, env, cwd, input }: LaunchRequest, confinement: Confinement): ChildProcess {
  const stdio = [input, "pipe", "pipe"] as const;
  const detached = process.platform !== "win32";
  if (confinement === "unconfined") return start({ command, env, cwd, stdio: [...stdio], detached });

  const argv = "shell" in command ? ["/bin/sh", "-c", command.shell] : command.argv;
  // Inside the sandbox, a missing program would look like one that failed.
  findProgram(argv[0] ?? "", (env.PATH ?? "/usr/bin:/bin").split(delimiter), cwd);
  const variables = { ...env, ...confinement.env };
  if (process.platform === "darwin") {
    const TMPDIR = mkdtempSync(join(tmpdir(), "grammar-tmp-"));
    const profile = seatbeltProfile({
      ...confinement,
      paths: [...confinement.paths, ...rules("write", [TMPDIR])],
    });
    return start({
      command: { argv: [SANDBOX_EXEC, "-p", profile, "--", ...argv] },
      env: { ...variables, TMPDIR },
      cwd,
      stdio: [...stdio],
      detached,
    }).once("close", () => rm(TMPDIR, { recursive: true, force: true }, () => {}));
  }

  const bwrap = findBubblewrap();
  const options = [
    ...bubblewrapArguments({ ...confinement, paths: [...confinement.paths, ...rules("read", [bwrap])] }),
    ...["--chdir", realPath(cwd) ?? cwd],
    ...Object.entries(variables).flatMap(([name, value]) =>
      value === undefined ? [] : ["--setenv", name, value],
    ),
  ];
  // The variables go by a pipe: as bwrap's own, LD_PRELOAD would act outside, and as arguments `ps` would show them.
  const child = start({
    command: { argv: [bwrap, "--args", "3", "--json-status-fd", "4", "--", ...argv] },
    env: { [TREE_VARIABLE]: env[TREE_VARIABLE] },
    cwd,
    stdio: [...stdio, "pipe", "pipe"],
    detached,
  });
  (child.stdio?.[3] as Writable | undefined)?.on("error", () => {}).end(`${options.join("\0")}\0`);
  if (child.pid !== undefined)
    statuses.set(
      child,
      text(child.stdio[4] as Readable).catch(() => ""),
    );
  return child;
}

/** What each bubblewrap reported. It gives an exit code only for a command that it started. */
const statuses = new WeakMap<ChildProcess, Promise<string>>();

class SetupFailed extends GrammarError {}

/** Call it once a process has exited. Bubblewrap's own failure has status 1, and must not pass for the command's. */
export async function requireStarted(child: ChildProcess, errorOutput: string): Promise<void> {
  const status = child.exitCode === 1 ? await statuses.get(child) : undefined;
  if (status === undefined || status.includes('"exit-code"')) return;
  const said = errorOutput.trim().slice(-300);
  if (said.startsWith("bwrap: execvp"))
    throw new GrammarError(
      "unavailable",
      `The program cannot be started in the sandbox (${said}).`,
      "Ask the owner to install it and its interpreter outside the folders that the sandbox closes.",
    );
  throw new SetupFailed(
    "unavailable",
    `The sandbox could not be set up, so nothing ran (${said}).`,
    "Try again, and tell the owner if it persists.",
    { sandbox: "unavailable" },
  );
}

const SETUP_TRIES = 4;

/**
 * Repeats a run whose sandbox could not be set up, as `requireStarted` reports. A mount fails if another program
 * deletes its file at that moment, and nothing has run by then.
 */
export async function retryingSetup<Result>(run: () => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await run();
    } catch (error) {
      if (!(error instanceof SetupFailed) || tries === SETUP_TRIES) throw error;
    }
  }
}

/** Fails with the code that starting the program would. */
function findProgram(program: string, folders: string[], cwd: string): string {
  let code = "ENOENT";
  for (const folder of program.includes("/") ? [""] : folders) {
    const path = resolve(cwd, folder, program);
    try {
      accessSync(path, constants.X_OK);
      if (statSync(path).isFile()) return path;
    } catch {
      if (!realPath(path)) continue;
    }
    code = "EACCES";
  }
  throw Object.assign(new Error(`${program}: ${code}`), { code });
}

let bubblewrap: string | undefined;

/** Looks once, and never in a project's own folders, where confined code could leave another. */
function findBubblewrap(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  bubblewrap ??= findProgram(
    "bwrap",
    folders.filter((folder) => isAbsolute(folder) && !folder.includes("node_modules")),
    "/",
  );
  return bubblewrap;
}

/** Why no sandbox can start here, and what mends that. */
export type SandboxProblem = { cause: string; remedy: string };

const TRIAL: SandboxPolicy = { paths: rules("read", ["/"]), network: true, sockets: true, env: {} };
let trial: Promise<SandboxProblem | undefined> | undefined;

/** Starts one sandbox to see. A failure is not remembered, so mending the machine needs no restart. */
export async function sandboxProblem(): Promise<SandboxProblem | undefined> {
  trial ??= trySandbox();
  const problem = await trial;
  if (problem) trial = undefined;
  return problem;
}

async function trySandbox(): Promise<SandboxProblem | undefined> {
  if (process.platform !== "linux" && process.platform !== "darwin")
    return {
      cause: "this system has none that we can use",
      remedy: "run grammar on Linux (on Windows: `wsl --install`)",
    };
  try {
    if (process.platform === "linux") findBubblewrap();
  } catch {
    return { cause: "bubblewrap is not installed", remedy: `run \`${installCommand()}\`` };
  }
  try {
    const child = launch(
      { command: { shell: ":" }, env: {}, cwd: "/", input: "ignore" },
      TRIAL,
    ) as PipedProcess;
    const [[code], said] = await Promise.all([once(child, "close"), text(child.stderr), text(child.stdout)]);
    return code === 0 ? undefined : refusedBySystem(said.trim() || `status ${code}`);
  } catch (error) {
    return refusedBySystem(messageOf(error));
  }
}

function refusedBySystem(said: string): SandboxProblem {
  bubblewrap = undefined;
  return { cause: `the system refused it (${said.slice(0, 300)})`, remedy: remedyForRefusal() };
}

function remedyForRefusal(): string {
  if (process.platform === "darwin") return "start grammar from a terminal that is not itself in a sandbox";
  if (realPath("/.dockerenv") || realPath("/run/.containerenv"))
    return "start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`, as a user other than root";
  if (contentOf("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") === "1")
    return "let bubblewrap past AppArmor with `echo 'profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`";
  if (contentOf("/proc/sys/kernel/unprivileged_userns_clone") === "0")
    return "run `sudo sysctl kernel.unprivileged_userns_clone=1`";
  return "allow user namespaces, with `sudo sysctl user.max_user_namespaces=15000` and in any service or container that grammar runs in";
}

const INSTALLERS = { dnf: "dnf install", pacman: "pacman -S", zypper: "zypper install", apk: "apk add" };

function installCommand(): string {
  const found = Object.entries(INSTALLERS).find(
    ([name]) => realPath(`/usr/bin/${name}`) ?? realPath(`/sbin/${name}`),
  );
  return `sudo ${found?.[1] ?? "apt-get install"} bubblewrap`;
}

const contentOf = (file: string): string | undefined => realPath(file) && readFileSync(file, "utf8").trim();

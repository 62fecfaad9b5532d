// Every process starts here: nothing else imports node:child_process.
import { type ChildProcess, type StdioOptions, spawn, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

export type { ChildProcess, ChildProcessWithoutNullStreams as PipedProcess } from "node:child_process";

export interface StartRequest {
  /** A program and its arguments, or one command line for the platform's shell. */
  command: { argv: string[] } | { shell: string };
  /** The whole environment. Nothing is inherited. */
  env: NodeJS.ProcessEnv;
  cwd?: string;
  /** By default, three pipes. */
  stdio?: StdioOptions;
  /** Gives it a session of its own, which Ctrl-C and signals to our process group do not reach. */
  detached?: boolean;
  /** The user works in it, as in an editor, so on Windows its window is shown. */
  visible?: boolean;
}

export function start({ command, env, cwd, stdio, detached, visible }: StartRequest): ChildProcess {
  const [program = "", ...args] = "shell" in command ? [command.shell] : command.argv;
  return spawn(program, args, {
    shell: "shell" in command,
    env,
    cwd,
    stdio,
    detached,
    windowsHide: !visible,
    // Lets messages on an "ipc" channel hold bytes and bigints.
    serialization: "advanced",
  });
}

/** The command that runs one of our own scripts. */
export function ownScript(script: URL, ...args: string[]): { argv: string[] } {
  return { argv: [process.execPath, fileURLToPath(script), ...args] };
}

/** What `ps` prints about one process: nothing if there is none, and undefined if `ps` cannot tell. */
export function askPs(pid: number, field: "args" | "lstart"): string | undefined {
  const { error, stdout, stderr } = spawnSync("ps", ["-ww", "-o", `${field}=`, "-p", String(pid)], {
    encoding: "utf8",
    env: { PATH: process.env.PATH, LC_ALL: "C", TZ: "UTC" },
  });
  return error || stderr ? undefined : stdout;
}

const POSIX = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"];
const WINDOWS = ["PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "TEMP", "TMP", "USERPROFILE", "APPDATA"];

/** The few variables of the server's that a child process is given. */
export function scrubbedEnvironment(): NodeJS.ProcessEnv {
  const names = process.platform === "win32" ? WINDOWS : POSIX;
  return Object.fromEntries(
    names.filter((name) => name in process.env).map((name) => [name, process.env[name]]),
  );
}

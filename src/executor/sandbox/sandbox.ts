import { homedir } from "node:os";
import { join } from "node:path";
import { GrammarError } from "../../kernel/errors.js";
import type { SandboxStatus } from "../../kernel/host/executor.js";
import type { RowSandbox } from "../../kernel/syntax/row-sandbox.js";
import { isWithin } from "../is-within.js";
import { cachesFolder, prepareCaches } from "./caches.js";
import { sandboxProblem } from "./launch.js";
import { withInstallations, withTemporary } from "./named-paths.js";
import {
  credentials,
  daemonSockets,
  installedProgram,
  KERNEL_FOLDERS,
  NEEDED_IN_RUN,
  temporaryFolders,
  usersFolders,
} from "./places.js";
import { type Confinement, type PathRule, realPath, rules } from "./policy.js";

/**
 * @reference format Sandbox
 * [Security](../security.md#the-sandbox) says what each kind of process can reach. An `mcp` or `exec` row can change
 * that with `sandbox` in its `server`:
 *
 * | `sandbox` | Effect |
 * |---|---|
 * | `{"folders": ["/home/me/notes"]}` | It reaches only these, its working folder, the system's folders and its own installation. Naming the data folder, the installed program, a daemon's socket, `/proc`, `/sys` or `/dev` opens nothing |
 * | `{"network": false}` | It has no network, not even loopback, so install the program first. This combines with `folders` |
 * | `false` | It is unconfined, and can read the keys. Use it for `sudo`, a lasting background job, or a script that calls `docker`. For an imported server, `grammar sync NAME --unconfined` sets it on each row whose `server` you have not edited. `--confined` takes it off every row, and restores any narrowing |
 *
 * An MCP server whose command is `docker`, `podman`, `nerdctl` or `finch`, directly or through a shell, is not
 * confined.
 *
 * Workers and tests cannot read `~/.ssh`, `~/.aws`, the [other credential
 * folders](../../src/executor/sandbox/places.ts), or files in which `connect` or `setup` put a token. npm gets
 * `~/.npmrc` without its credentials. `/tmp` and `/run` start empty, except that an entry of `/tmp` which the command
 * names is readable.
 *
 * Variables such as `npm_config_cache`, `XDG_CACHE_HOME`, `GOPATH`, `CARGO_HOME` and `MAVEN_OPTS` lead to separate
 * caches, so that you never run what they download. On a branch, each submission's tests start with empty caches.
 * Otherwise a project has one set for workers and one for tests, under `~/.cache/build-grammar/sandbox`, which you can
 * delete between runs.
 *
 * `--sandbox-allow PATH` opens a folder, file or socket for reading and writing. Give it to `grammar serve` for tests,
 * and to `grammar work run` for workers. It opens a credential folder only by its exact path, and never the data
 * folder.
 */

export interface SandboxSettings {
  /** Whether the owner chose to go without. Asked each time, since that can change while a server runs. */
  isOff(): boolean;
  /** The command that stores a choice. */
  commandFor(choice: "on" | "off"): string;
  /** The data folder, and all else that holds a key or opens the database. `allowed` does not open these. */
  secrets: string[];
  /** The files in which clients were given tokens. */
  tokenFiles(): string[];
  /** From --sandbox-allow. */
  allowed: string[];
}

/** What a worker, a test command or git needs in order to work on a repository. */
export interface WorkNeeds {
  /** The folder that holds its tools' caches. */
  caches?: string;
  /** Folders that confined code cannot have replaced with links, such as the top of its own clone. */
  writable: string[];
  /** Read-only, even inside a hidden, a temporary or a writable folder. */
  readable?: string[];
  hidden?: string[];
  /** Its words or its command line. Temporary folders are private, but for what these and PATH name there. */
  command?: string[];
  /** Of a row that a test calls. It can take the network away too. */
  row?: RowSandbox;
}

/** What an MCP server or a command of the owner's needs. */
export interface ProgramNeeds {
  /** What it may read even when it is kept to its folders. */
  readable?: string[];
  /** Its working folder, which may be inside the data folder. */
  ownFolder: string;
  /** Where it works instead, if its row says so. */
  cwd?: string;
  row?: RowSandbox;
  command: string[];
}

const real = (paths: string[]): string[] => paths.map((path) => realPath(path) ?? path);

/** Decides how each process that a server or a run starts is confined. */
export class Sandbox {
  /** Links are followed at the start too, since a confined process might later point one elsewhere. */
  readonly secrets: string[];
  readonly allowed: string[];

  constructor(private readonly settings: SandboxSettings) {
    this.secrets = [...new Set([...settings.secrets, ...real(settings.secrets)])];
    this.allowed = real(settings.allowed);
    const secret = this.allowed.find((path) => this.isSecret(path));
    if (secret) {
      throw new GrammarError(
        "invalid",
        `--sandbox-allow cannot open ${secret}, which is part of the server's own data.`,
        "Move what is needed out of it, and allow that.",
      );
    }
  }

  private isSecret(path: string): boolean {
    return this.secrets.some((secret) => isWithin(secret, realPath(path) ?? path));
  }

  isOff(): boolean {
    return this.settings.isOff();
  }

  async status(): Promise<SandboxStatus> {
    const paths = { hidden: this.secrets, allowed: this.allowed };
    if (this.isOff()) {
      const summary = "MCP servers, commands and workers run unconfined, and can read the server's keys.";
      const fix = `To confine them, run \`${this.settings.commandFor("on")}\`, and leave out --no-sandbox.`;
      return { state: "off", summary, fix, ...paths, allowed: [] };
    }
    const problem = await sandboxProblem();
    if (!problem)
      return {
        state: "on",
        summary: "MCP servers, commands, tests and workers are confined.",
        fix: null,
        ...paths,
      };
    return {
      state: "unavailable",
      summary: `No process is started, because no sandbox can start here: ${problem.cause}.`,
      fix: `To mend it, ${problem.remedy}. To go without, which lets processes read the server's keys, the owner runs \`${this.settings.commandFor("off")}\`.`,
      ...paths,
    };
  }

  /** Whether processes are confined. Fails if they should be and no sandbox can start. */
  async isOn(): Promise<boolean> {
    const { state, summary, fix } = await this.status();
    if (state === "unavailable")
      throw new GrammarError("unavailable", summary, fix ?? "", { sandbox: state });
    return state === "on";
  }

  /** It reads the machine but for credentials, and writes only what it is given. */
  async forWork({
    caches,
    writable,
    readable = [],
    hidden = [],
    command = [],
    row,
  }: WorkNeeds): Promise<Confinement> {
    if (!(await this.isOn())) return "unconfined";
    const mayReadNpmrc = this.allowed.includes(realPath(join(homedir(), ".npmrc")) ?? "");
    const cached = caches ? prepareCaches(caches, mayReadNpmrc) : undefined;
    const paths = [
      ...this.confinedTo(writable, hidden),
      ...rules("read", readable),
      ...(cached?.paths ?? []),
    ];
    return {
      paths: this.withoutSecrets(withTemporary(paths, [homedir(), ...command]), writable),
      network: typeof row !== "object" || row.network !== false,
      sockets: false,
      env: { TMPDIR: "/tmp", ...cached?.env },
    };
  }

  /** It keeps the files and the network that the user has, unless its row narrows them. */
  async forProgram({ ownFolder, cwd, row, command, readable = [] }: ProgramNeeds): Promise<Confinement> {
    if (row === false || !(await this.isOn())) return "unconfined";
    const { folders, network = true } = typeof row === "object" ? row : {};
    if (!folders) {
      const paths = [
        ...rules("write", ["/", ownFolder, ...this.allowed]),
        ...rules("none", this.unlessAllowed(daemonSockets())),
        ...this.always(),
      ];
      return { paths: this.withoutSecrets(paths, [ownFolder]), network, sockets: true, env: {} };
    }
    const named = [...folders, ...(cwd ? [cwd] : [])];
    const opened = real([...named, ...this.allowed]);
    const closed = real([...usersFolders(), homedir()]).filter(
      (path) => !opened.some((folder) => isWithin(folder, path)),
    );
    // A row only narrows. On a joined machine it comes from the server, and must open nothing that is otherwise closed.
    const guarded = real([
      ...this.unlessAllowed(daemonSockets()),
      ...installedProgram(),
      ...KERNEL_FOLDERS,
      cachesFolder(),
    ]);
    const writable = named.filter((path) => !guarded.some((top) => isWithin(top, realPath(path) ?? path)));
    const paths = [
      ...this.confinedTo([ownFolder, ...writable]),
      ...rules("read", readable),
      ...rules("scratch", closed),
    ];
    const caches = { npm_config_cache: join(ownFolder, ".npm"), XDG_CACHE_HOME: join(ownFolder, ".cache") };
    return {
      paths: this.withoutSecrets(withInstallations(paths, command), [ownFolder]),
      network,
      sockets: false,
      env: { TMPDIR: "/tmp", ...caches },
    };
  }

  /** No name and no link opens a part of the data folder, but for a process's own folder and the program there. */
  private withoutSecrets(paths: PathRule[], own: string[]): PathRule[] {
    const kept = [...own, ...installedProgram()];
    return paths.filter(
      ({ path, access }) => access === "none" || kept.includes(path) || !this.isSecret(path),
    );
  }

  private always(): PathRule[] {
    return [...rules("none", [...this.secrets, cachesFolder()]), ...rules("read", installedProgram())];
  }

  private confinedTo(writable: string[], hidden: string[] = []): PathRule[] {
    const closed = [...credentials(), ...daemonSockets(), ...this.settings.tokenFiles(), ...hidden];
    return [
      ...rules("read", ["/", ...NEEDED_IN_RUN]),
      ...rules("scratch", this.unlessAllowed([...temporaryFolders(), "/run"])),
      ...rules("none", this.unlessAllowed(closed)),
      ...rules("write", [...writable, ...this.allowed]),
      ...this.always(),
    ];
  }

  private unlessAllowed(paths: string[]): string[] {
    return paths.filter((path) => !this.allowed.includes(realPath(path) ?? path));
  }
}

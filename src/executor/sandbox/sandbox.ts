import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { GrammarError } from "../../kernel/errors.js";
import { isWithin } from "../is-within.js";
import { cachesFolder, prepareCaches } from "./caches.js";
import { sandboxProblem } from "./launch.js";
import { credentials, daemonSockets, installedProgram, NEEDED_IN_RUN, temporaryFolders } from "./places.js";
import {
  accessAt,
  type Confinement,
  foldersAbove,
  type PathRule,
  realPath,
  resolveRules,
  rules,
} from "./policy.js";

export interface SandboxSettings {
  /** Whether the owner chose to go without. Asked each time, since that can change while a server runs. */
  isOff(): boolean;
  /** The command that stores that choice. */
  offCommand: string;
  /** The data folder, and all else that holds a key or opens the database. `allowed` does not open these. */
  secrets: string[];
  /** The files in which clients were given tokens. */
  tokenFiles(): string[];
  /** From --sandbox-allow. */
  allowed: string[];
}

/** What a worker, a test command or git needs in order to work on a repository. */
export interface WorkNeeds {
  /** Workers share one set of caches, and test commands another. */
  caches?: "worker" | "tests";
  /** Folders that confined code cannot have replaced with links, such as the top of its own clone. */
  writable: string[];
  /** Read-only, even inside a hidden, a temporary or a writable folder. */
  readable?: string[];
  hidden?: string[];
  /** Its words or its command line. Temporary folders are private, but for what these and PATH name there. */
  command?: string[];
}

/** What an MCP server or a command of the owner's needs. */
export interface ProgramNeeds {
  /** Its working folder, which may be inside the data folder. */
  ownFolder: string;
  /** If given, the only other folders of the user's that it reaches. */
  folders?: string[];
  network?: boolean;
  command?: string[];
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

  isSecret(path: string): boolean {
    return this.secrets.some((secret) => isWithin(secret, realPath(path) ?? path));
  }

  /** Whether processes are confined. Fails if they should be and no sandbox can start. */
  async isOn(): Promise<boolean> {
    if (this.settings.isOff()) return false;
    const problem = await sandboxProblem();
    if (!problem) return true;
    throw new GrammarError(
      "unavailable",
      `Nothing was started, because no sandbox can start here: ${problem.cause}.`,
      `To mend it, ${problem.remedy}. To go without, and let what is started read the server's keys, the owner runs \`${this.settings.offCommand}\`.`,
    );
  }

  /** It reads the machine but for credentials, and writes only what it is given. */
  async forWork({ caches, writable, readable = [], hidden = [], command }: WorkNeeds): Promise<Confinement> {
    if (!(await this.isOn())) return "unconfined";
    const cached =
      caches && prepareCaches(caches, this.allowed.includes(realPath(join(homedir(), ".npmrc")) ?? ""));
    const paths = [
      ...this.confinedTo(writable, hidden),
      ...rules(
        "read",
        readable.filter((path) => !this.isSecret(path)),
      ),
      ...(cached?.paths ?? []),
    ];
    return {
      paths: withTemporary(paths, [homedir(), ...pathsNamedBy(command)]),
      network: true,
      sockets: false,
      env: { TMPDIR: "/tmp", ...cached?.env },
    };
  }

  /** It keeps the files and the network that the user has, unless it is narrowed. */
  async forProgram({ ownFolder, folders, network = true, command }: ProgramNeeds): Promise<Confinement> {
    if (!(await this.isOn())) return "unconfined";
    if (!folders) {
      const paths = [
        ...rules("write", ["/", ownFolder]),
        ...this.always(),
        ...rules("none", this.unlessAllowed(daemonSockets())),
        ...rules("write", this.allowed),
      ];
      return { paths, network, sockets: true, env: {} };
    }
    const paths = [
      ...this.confinedTo([ownFolder, ...folders.filter((path) => !this.isSecret(path))], []),
      ...rules("none", USERS_FOLDERS),
      ...rules("scratch", folders.includes(homedir()) ? [] : [homedir()]),
    ];
    const programs = [...pathsNamedBy(command), ...installedProgram()].filter((path) => !this.isSecret(path));
    return {
      paths: withReadable(paths, programs),
      network,
      sockets: false,
      env: {
        TMPDIR: "/tmp",
        npm_config_cache: join(ownFolder, ".npm"),
        XDG_CACHE_HOME: join(ownFolder, ".cache"),
      },
    };
  }

  private always(): PathRule[] {
    return [...rules("none", [...this.secrets, cachesFolder()]), ...rules("read", installedProgram())];
  }

  private confinedTo(writable: string[], hidden: string[]): PathRule[] {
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

const USERS_FOLDERS = ["/home", "/Users", "/mnt", "/media", "/Volumes", "/srv"];

const pathsNamedBy = (command: string[] = []): string[] =>
  [
    ...command.flatMap((text) => [text, ...text.split(/[\s"'=;()<>|&]+/)]),
    ...(process.env.PATH ?? "").split(delimiter),
  ]
    .filter((word) => isAbsolute(word))
    .flatMap((path) => (realPath(path) ? [path, realPath(path) ?? path] : []));

/** Shows, read-only, the entry of a scratch folder that holds each of these paths. */
function withTemporary(paths: PathRule[], named: string[]): PathRule[] {
  const ordered = resolveRules(paths);
  const isScratch = (path: string): boolean => accessAt(ordered, path) === "scratch";
  const isOwnRule = (path: string): boolean => ordered.some((rule) => rule.path === path);
  const entries = named.flatMap((path) =>
    isScratch(path)
      ? // All of /run/user would bring the session's sockets with it.
        isWithin("/run", path) && !isOwnRule(path)
        ? path
        : ([...foldersAbove(path), path].find((entry) => isScratch(entry) && !isOwnRule(entry)) ?? [])
      : [],
  );
  return [...paths, ...rules("read", entries)];
}

/** Shows, read-only, those of these paths that lie in a scratch folder. */
function withReadable(paths: PathRule[], named: string[]): PathRule[] {
  const ordered = resolveRules(paths);
  const isShut = (path: string): boolean =>
    accessAt(ordered, path) === "scratch" && !ordered.some((rule) => rule.path === path);
  return [...paths, ...rules("read", named.filter(isShut))];
}

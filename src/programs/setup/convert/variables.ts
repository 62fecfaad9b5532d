import { readFileSync } from "node:fs";
import { basename, resolve, sep } from "node:path";
import { namesSecret, type SecretExtractor } from "../../../features/import/mcp/secret-extractor.js";
import { GrammarError } from "../../../kernel/errors.js";

/** Where an entry was found. */
export interface VariableContext {
  /** Undefined for a file that is no known client's. */
  client?: string;
  /** The project that the entry belongs to, unless it is the user's everywhere. */
  project?: string;
  /** The folders that a relative path may have meant, the current one last. */
  folders: string[];
  home: string;
  env: NodeJS.ProcessEnv;
}

const VARIABLE = /\$\{([^{}]+)\}|\$([A-Za-z_]\w*)/g;
const FOLDER = /^(?:workspaceFolder|workspaceRoot|cwd|PWD|CLAUDE_PROJECT_DIR)$/;

/** Fills in an entry's variables as its client does. */
export class Variables {
  /** The entry is the user's, yet means whichever folder the client has open. */
  followsFolder = false;

  constructor(
    private readonly at: VariableContext,
    private readonly hidden: SecretExtractor,
    /** The entry's own `env`, whose names its program may fill in for itself. */
    private readonly own: string[],
  ) {}

  get folder(): string {
    this.followsFolder ||= this.at.project === undefined;
    return this.at.project ?? this.at.folders.at(-1) ?? this.at.home;
  }

  expand(text: string, isArgument = false): string {
    const { client, env } = this.at;
    if (client === "codex") return text;
    if (client === "opencode") {
      return text.replace(/\{(env|file):([^}]+)\}/g, (_, kind: string, name: string) =>
        kind === "env" ? this.fromEnvironment(name) : this.fromFile(name),
      );
    }
    // Claude Desktop fills in nothing, but a setting that is only a variable can mean nothing else.
    if (client === "claude-desktop" && (isArgument || !/^\$\{\w+\}$/.test(text))) return text;
    return text.replace(VARIABLE, (written, braced?: string, bare?: string) => {
      if (bare && client !== "gemini") return written;
      const name = braced ?? bare ?? "";
      if (isArgument && this.own.includes(name) && (client !== "gemini" || !env[name])) return written;
      return this.valueOf(name) ?? written;
    });
  }

  /** As `expand`, and `~` is the home folder. */
  expandPath(text: string, isArgument = false): string {
    return this.expand(text, isArgument).replace(/^~(?=$|[\\/])/, () => this.at.home);
  }

  /** A variable of the user's. One that is not set waits for a vault value, and is never an empty text. */
  fromEnvironment(name: string, fallback?: string): string {
    const value = (Object.hasOwn(this.at.env, name) && this.at.env[name]) || fallback;
    if (value === undefined) return this.hidden.mark(name);
    return namesSecret(name, value) && !value.includes("://") ? this.hidden.mark(name, value) : value;
  }

  /** opencode's way to keep a key out of its settings. The path starts at the settings' own folder. */
  private fromFile(written: string): string {
    const file = resolve(
      this.at.folders[0] ?? "",
      written.replace(/^~(?=[\\/])/, () => this.at.home),
    );
    try {
      return this.hidden.mark(basename(file), readFileSync(file, "utf8").trim());
    } catch {
      throw new GrammarError(
        "invalid",
        `It names the file ${file}, which cannot be read.`,
        "Correct the entry.",
      );
    }
  }

  private valueOf(written: string): string | undefined {
    if (written === "userHome") return this.at.home;
    if (written === "pathSeparator" || written === "/") return sep;
    if (written === "workspaceFolderBasename") return basename(this.folder);
    if (written.startsWith("input:")) return this.hidden.mark(written.slice("input:".length));
    if (/^(?:command|config|workspaceFolder):(?!-)/.test(written)) {
      throw new GrammarError(
        "invalid",
        `Only the editor knows \${${written}}.`,
        "Write its value in the entry.",
      );
    }
    const [, name, fallback] = /^(?:env:)?([A-Za-z_]\w*)(?::-(.*))?$/s.exec(written) ?? [];
    if (name === undefined) return undefined;
    return FOLDER.test(name) ? this.folder : this.fromEnvironment(name, fallback);
  }
}

import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { mkdirSync, readFileSync } from "node:fs";
import type { Sandbox } from "../../executor/sandbox/sandbox.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import type { Settings } from "../../hosts/node/settings.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { parseStored, stringifyJson } from "../../kernel/json.js";
import type { AgentName } from "./agents/agents.js";
import { Budget, type Limits, type Usage } from "./budget.js";
import type { Computers } from "./computers.js";
import { appendEvent, type JournalEntry, type RunEvent, runFolder } from "./journal.js";
import { own } from "./ownership.js";
import { RetryPolicy } from "./retry-policy.js";
import type { ServerLink } from "./server-link.js";
import { SharedFolder } from "./shared-folder.js";

/** How long a run that is ending waits for its server. */
const GRACE_MS = 8000;

/** What the user asked for. Times are in seconds. */
export interface Plan extends Limits {
  /** With --with, the agent's program and the user's further arguments. */
  command: string[];
  with?: AgentName;
  parallel: number;
  /** The target, with --worktree. */
  branch?: string;
  keepGreen?: boolean;
  untilEmpty?: boolean;
  attemptTimeout: number;
  notify?: string;
  agent: string;
  ttl: number;
  backoff: number;
  /** Where the command runs without a worktree. */
  cwd: string;
}

/** What the parts of one run share. */
export class Run {
  readonly id = `${new Date().toISOString().replace(/[-:.]/g, "")}-${randomBytes(2).toString("hex")}`;
  readonly data: string;
  readonly folder: string;
  readonly secrets: Secrets;
  readonly retries: RetryPolicy;
  readonly budget: Budget;
  readonly sharedFolder: SharedFolder;
  readonly events: JournalEntry[] = [];
  private readonly stopping = new AbortController();
  private readonly pastDeadline = new AbortController();
  /** Aborts when the run must stop. */
  readonly signal = this.stopping.signal;
  /** Aborts a little later, to end the time that a stopping run has to release its leases. */
  readonly deadline = this.pastDeadline.signal;
  stopped?: { outcome: "interrupted" | "stopped"; error: GrammarError };
  onEvent: (entry: JournalEntry) => void = () => {};
  /** What a task's running attempt has used so far. */
  onUsage: (task: string, usage: Usage) => void = () => {};

  constructor(
    readonly plan: Plan,
    readonly server: ServerLink,
    readonly computers: Computers,
    settings: Settings,
  ) {
    this.data = settings.data;
    this.folder = runFolder(settings.data, this.id);
    this.secrets = new Secrets(settings);
    this.retries = new RetryPolicy(plan.backoff * 1000);
    this.sharedFolder = new SharedFolder(this);
    this.budget = new Budget(plan);
    setMaxListeners(0, this.signal, this.deadline);
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    own(this.folder);
    server.onNotice = (message) => this.record({ type: "note", message });
    computers.onNotice = server.onNotice;
  }

  get sandbox(): Sandbox {
    return this.computers.sandbox;
  }

  record(event: RunEvent): void {
    try {
      const entry = appendEvent(
        this.folder,
        parseStored<RunEvent>(this.secrets.redact(stringifyJson(event))),
      );
      this.events.push(entry);
      this.onEvent(entry);
    } catch (error) {
      this.stop(error);
    }
  }

  /** Only the first call's reason is kept. */
  stop(cause: unknown, outcome: "interrupted" | "stopped" = "stopped"): void {
    if (this.stopped) return;
    const error =
      cause instanceof GrammarError
        ? cause
        : new GrammarError("internal", messageOf(cause), "Mend that, and start the run again.");
    this.stopped = { outcome, error };
    this.stopping.abort();
    setTimeout(() => this.pastDeadline.abort(), GRACE_MS).unref();
  }
}

const WITHHELD =
  /^(?:TERMINAL_KEY|GRAMMAR_(?:DATA|(?:OLD_)?VAULT_KEY|(?:QUERY_)?DATABASE_URL|(?:LEASE_)?TOKEN))$/i;
const TOKEN = /gt_[\w-]{43}/g;
/** A shorter secret turns up in other text by chance. */
const DISTINCTIVE_CHARS = 8;

/** The runner's keys and tokens, which are kept out of the command's environment and the run's records. */
export class Secrets {
  private readonly values: string[];

  constructor({ data, ownerKey, vaultKey, oldVaultKey, databaseUrl, queryDatabaseUrl }: Settings) {
    const folder = new DataFolder(data);
    const inFiles = [folder.keyFile("owner"), folder.keyFile("vault")].map(readIfAllowed);
    this.values = [ownerKey, vaultKey, oldVaultKey, databaseUrl, queryDatabaseUrl, process.env.GRAMMAR_TOKEN]
      .concat(inFiles, databaseUrl && process.env.PGPASSWORD)
      .flatMap((value) => value?.trim() || []);
  }

  /** The user's environment, without any variable that is or holds a secret. */
  inheritable(): Record<string, string> {
    const holdsSecret = (text: string): boolean =>
      this.values.some((value) =>
        value.length < DISTINCTIVE_CHARS ? text.trim() === value : text.includes(value),
      );
    return Object.fromEntries(
      Object.entries(process.env).flatMap(([name, text = ""]) =>
        WITHHELD.test(name) || holdsSecret(text) ? [] : [[name, text]],
      ),
    );
  }

  redact(text: string): string {
    return this.values
      .filter((value) => value.length >= DISTINCTIVE_CHARS)
      .reduce((rest, value) => rest.replaceAll(value, "[secret]"), text.replace(TOKEN, "[token]"));
  }
}

function readIfAllowed(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return undefined;
  }
}

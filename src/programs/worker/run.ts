import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { mkdirSync } from "node:fs";
import type { Sandbox } from "../../executor/sandbox/sandbox.js";
import type { Settings } from "../../hosts/node/settings.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { parseStored, stringifyJson } from "../../kernel/json.js";
import type { AgentName } from "./agents/agents.js";
import { Budget, type BudgetLimits, type Usage } from "./budget.js";
import type { Computers } from "./computers.js";
import { appendEvent, type JournalEntry, type RunEvent, runFolder } from "./journal.js";
import { own } from "./ownership.js";
import { RetryPolicy } from "./retry-policy.js";
import { Secrets } from "./secrets.js";
import type { ServerLink } from "./server-link.js";
import { SharedFolder } from "./shared-folder.js";

/** How long a run that is ending waits for its server. */
const GRACE_MS = 8000;

/** What the user asked for. Times are in seconds. */
export interface Plan extends BudgetLimits {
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

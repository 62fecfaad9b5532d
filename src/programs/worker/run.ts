import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { mkdirSync } from "node:fs";
import type { Settings } from "../../hosts/node/settings.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { parseStored, stringifyJson } from "../../kernel/json.js";
import { appendEvent, type JournalEntry, type RunEvent, runFolder } from "./journal.js";
import { own } from "./ownership.js";
import { Secrets } from "./secrets.js";
import type { ServerLink } from "./server-link.js";
import { Setbacks } from "./setbacks.js";

/** How long a run that is ending waits for its server. */
const PARTING_MS = 8000;

/** What the user asked for. Times are in seconds. */
export interface Plan {
  command: string[];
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
  readonly setbacks: Setbacks;
  readonly events: JournalEntry[] = [];
  private readonly stopping = new AbortController();
  private readonly parted = new AbortController();
  /** Aborts when the run must stop. */
  readonly signal = this.stopping.signal;
  /** Aborts a little later, when even giving leases back must stop. */
  readonly parting = this.parted.signal;
  stopped?: { outcome: "interrupted" | "stopped"; error: GrammarError };
  onEvent: (entry: JournalEntry) => void = () => {};

  constructor(
    readonly plan: Plan,
    readonly server: ServerLink,
    settings: Settings,
  ) {
    this.data = settings.data;
    this.folder = runFolder(settings.data, this.id);
    this.secrets = new Secrets(settings);
    this.setbacks = new Setbacks(plan.backoff * 1000);
    setMaxListeners(0, this.signal, this.parting);
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    own(this.folder);
    server.onNews = (message) => this.record({ type: "note", message });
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

  /** The first reason stands. */
  stop(cause: unknown, outcome: "interrupted" | "stopped" = "stopped"): void {
    if (this.stopped) return;
    const error =
      cause instanceof GrammarError
        ? cause
        : new GrammarError("internal", messageOf(cause), "Mend that, and start the run again.");
    this.stopped = { outcome, error };
    this.stopping.abort();
    setTimeout(() => this.parted.abort(), PARTING_MS).unref();
  }
}

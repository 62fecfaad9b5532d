import type { Output } from "../../../doors/cli/output.js";
import { counted, table } from "../../../doors/cli/text.js";
import type { Usage } from "../budget.js";
import type { JournalEntry } from "../journal.js";
import {
  describeAcceptance,
  describeAttempt,
  describeUsage,
  Histories,
  type TaskHistory,
  usageOf,
} from "./history.js";
import { dollars, duration, oneLine } from "./text.js";

const REDRAW_MS = 1000;
const MAX_ID_CHARS = 28;
/** A line of wide characters is cut by the terminal, so that each row stays one line. */
const NO_WRAP = "\x1b[?7l";
const WRAP = "\x1b[?7h";

type Screen = Pick<NodeJS.WriteStream, "isTTY" | "columns" | "rows" | "write">;

/** A column is left out while it has nothing to show. */
const COLUMNS: Record<string, (history: TaskHistory, now: string) => string | undefined> = {
  TASK: ({ task_id }) => oneLine(task_id).slice(0, MAX_ID_CHARS),
  TRIES: ({ attempts }) => String(attempts.length),
  TIME: ({ leased_at, ended }, now) => duration(leased_at, ended?.at ?? now),
  FILES: ({ ended }) => ended?.files?.length.toString(),
  TOKENS: ({ attempts }) => usageOf(attempts)?.tokens.toLocaleString("en-US"),
  COST({ attempts }) {
    const cost = usageOf(attempts)?.cost;
    return cost === undefined ? undefined : dollars(cost);
  },
  STATUS: (history, now) => oneLine(statusOf(history, now)),
};

/** Shows a run as it goes: a table on a terminal, a line for each event in a log, and nothing under --json. */
export class LiveTable {
  private readonly histories = new Histories();
  private readonly timer?: NodeJS.Timeout;
  private linesDrawn = 0;

  constructor(
    private readonly output: Pick<Output, "json">,
    private readonly screen: Screen = process.stderr,
  ) {
    if (!output.json && screen.isTTY && process.env.TERM !== "dumb")
      this.timer = setInterval(() => this.draw(), REDRAW_MS).unref();
  }

  add(entry: JournalEntry): void {
    if (this.output.json) return;
    this.histories.add(entry);
    const line = oneLine(this.describe(entry));
    if (this.timer) this.draw("task_id" in entry ? "" : line);
    else if (line) this.screen.write(`${new Date(entry.at).toTimeString().slice(0, 8)} ${line}\n`);
  }

  /** Shows what a running attempt has used so far, at the next redraw. */
  setUsage(task: string, usage: Usage): void {
    const attempt = this.histories.byTask.get(task)?.attempts.at(-1);
    if (attempt) attempt.usage = usage;
  }

  /** Leaves the table as it stands, for other output to follow. */
  close(): void {
    clearInterval(this.timer);
    this.linesDrawn = 0;
  }

  private describe(entry: JournalEntry): string {
    if (entry.type === "note") return entry.message;
    if (entry.type === "run_started")
      return `Started ${counted(entry.parallel, "worker")}${entry.branch ? ` for ${entry.branch}` : ""}.`;
    if (entry.type === "run_ended") return `The run ended (${entry.outcome}). ${entry.reason ?? ""}`;
    const history = this.histories.byTask.get(entry.task_id);
    if (!history || entry.type === "worktree_opened") return "";
    if (entry.type === "attempt_ended" && entry.exit === "clean")
      return entry.usage ? `${entry.task_id}: used ${describeUsage(entry.usage)}` : "";
    if (entry.type === "task_ended" && history.attempts.at(-1)?.outcome === "accepted") return "";
    if (entry.type === "leased") return `${entry.task_id}: leased: ${entry.objective}`;
    if (entry.type === "attempt_started")
      return `${entry.task_id}: attempt ${entry.attempt}, in ${entry.transcript}`;
    return `${entry.task_id}: ${statusOf(history, entry.at)}`;
  }

  private draw(above = ""): void {
    const columns = this.screen.columns || 80;
    const lines = this.lines((this.screen.rows || 24) - 1).map((line) =>
      [...line].slice(0, columns - 1).join(""),
    );
    const erase = this.linesDrawn > 0 ? `\x1b[${this.linesDrawn}A\r\x1b[J` : "";
    this.screen.write(`${erase}${above && `${above}\n`}${NO_WRAP}${lines.join("\n")}\n${WRAP}`);
    this.linesDrawn = lines.length;
  }

  /** Leased tasks come first, then the latest to end. */
  private lines(most: number): string[] {
    const now = new Date().toISOString();
    const all = [...this.histories.byTask.values()];
    const held = all.filter(({ ended }) => !ended);
    const ended = all
      .filter(({ ended }) => ended)
      .sort((a, b) => (b.ended?.at ?? "").localeCompare(a.ended?.at ?? ""));
    const shown = [...held, ...ended].slice(0, Math.max(0, most - 2));
    const columns = Object.entries(COLUMNS).filter(([, cell]) => shown.some((history) => cell(history, now)));
    const rows = shown.map((history) => columns.map(([, cell]) => cell(history, now) ?? ""));
    const usage = usageOf(all.flatMap(({ attempts }) => attempts));
    const count = (state: string): number => ended.filter((history) => history.ended?.state === state).length;
    const hidden = all.length > rows.length ? `, ${all.length - rows.length} not shown` : "";
    return [
      ...(rows.length > 0 ? table([columns.map(([title]) => title), ...rows]).split("\n") : []),
      `${held.length} in hand, ${count("completed")} accepted, ${count("needs_owner")} for the owner${hidden}${usage ? `; ${describeUsage(usage)}` : ""}`,
    ];
  }
}

function statusOf({ attempts, ended, resumes_at, landing, objective }: TaskHistory, now: string): string {
  const last = attempts.at(-1);
  if (last?.outcome === "accepted" || ended?.state === "completed") return describeAcceptance(landing);
  const progress = last ? describeAttempt(last) : "starting";
  if (ended)
    return `${ended.state === "needs_owner" ? "needs the owner" : "let go"}: ${ended.reason ?? progress}`;
  if (resumes_at) return `waits ${duration(now, resumes_at)}, ${progress}`;
  return last?.outcome === "working" ? `working: ${objective}` : progress;
}

import { failureOf } from "../../kernel/answer.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { type Json, type JsonObject, stringifyJson } from "../../kernel/json.js";
import type { OutputStream } from "./host.js";

/** Every control character but tab and line feed, and the marks that reorder text. */
const CONTROLS = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;
const ERASE_LINE = "\r\x1b[K";
const LOG_PROGRESS_MS = 2000;
const DRAW_PROGRESS_MS = 80;
const MOST_DETAIL_CHARS = 2000;
/** A script can tell a call that waits from one that failed. */
const EXIT_WAITING = 2;

/** Controls in JSON text are escaped and not dropped, so the value is the same on a terminal and in a pipe. */
export const escapeControls = (json: string): string =>
  json.replace(CONTROLS, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Results go to standard output, and everything else to standard error. */
export class Output {
  private progressAt = Date.now();
  private progressDrawn = false;
  private isAsking = false;

  constructor(
    readonly json: boolean,
    readonly stdout: OutputStream,
    readonly stderr: OutputStream,
  ) {}

  /** A command's outcome: the answer itself under --json, and otherwise words for a person. */
  result(answer: unknown, inWords: () => string): void {
    if (this.json) this.printJson(answer);
    else this.print(inWords());
  }

  print(text: string): void {
    this.write(this.stdout, text);
  }

  printJson(value: unknown, indent?: number): void {
    this.print(escapeControls(stringifyJson(value, indent)));
  }

  note(text: string): void {
    this.write(this.stderr, text);
  }

  /** One line redrawn on a terminal, and a line every few seconds in a log. Quick work shows none. */
  progress(text: string): void {
    const { isTTY, columns } = this.stderr;
    if (this.isAsking || Date.now() - this.progressAt < (isTTY ? DRAW_PROGRESS_MS : LOG_PROGRESS_MS)) return;
    this.progressAt = Date.now();
    if (isTTY) this.stderr.write(ERASE_LINE + text.replace(CONTROLS, "").slice(0, (columns || 80) - 1));
    else this.note(text);
    this.progressDrawn = isTTY === true;
  }

  /** Counts the seconds while one piece of work runs. */
  async during<T>(label: string, work: Promise<T>): Promise<T> {
    const started = Date.now();
    const tick = (): void => this.progress(`${label} (${Math.round((Date.now() - started) / 1000)} s)`);
    const timer = setInterval(tick, this.stderr.isTTY ? 1000 : 10_000);
    return work.finally(() => clearInterval(timer));
  }

  /** Keeps progress from drawing over a question. */
  asking<T>(answer: Promise<T>): Promise<T> {
    this.isAsking = true;
    return answer.finally(() => {
      this.isAsking = false;
    });
  }

  endProgress(): void {
    if (this.progressDrawn) this.stderr.write(ERASE_LINE);
    this.progressDrawn = false;
  }

  /** The outcome of work on many items. With a `failure`, the report is still given, and the command fails. */
  report(report: JsonObject, inWords: () => string, failure?: GrammarError): void {
    if (failure && this.json) throw failure.withDetails(report);
    this.result({ ok: true, ...report }, inWords);
    if (failure) throw failure;
  }

  /** Reports the error, and gives the exit code for it. */
  fail(error: unknown): number {
    const known =
      error instanceof GrammarError
        ? error
        : new GrammarError("internal", messageOf(error), "Try again, and report it if it happens again.");
    const isWaiting = known.code === "approval_required";
    if (this.json) this.printJson(failureOf(known));
    else this.note(isWaiting ? describeWait(known) : describeFailure(known));
    return isWaiting ? EXIT_WAITING : 1;
  }

  private write(stream: OutputStream, text: string): void {
    this.endProgress();
    const safe = stream.isTTY ? text.replace(CONTROLS, "") : text;
    if (safe !== "") stream.write(safe.endsWith("\n") ? safe : `${safe}\n`);
  }
}

function describeWait({ message, details: { receipt, expires_at, script_receipt } }: GrammarError): string {
  const then = script_receipt ? " Then run this command again, and the script goes on from there." : "";
  return [
    `Pending: ${message}`,
    `  receipt: ${receipt}`,
    ...(expires_at ? [`  expires_at: ${expires_at}`] : []),
    `Next: Wait for its outcome with \`grammar receipt wait ${receipt}\`.${then} Do not try another way.`,
  ].join("\n");
}

function describeFailure({ code, message, fix, details }: GrammarError): string {
  const { ran: _ran, key: _key, ...shown } = details;
  const lines = Object.entries(shown).flatMap(([name, value]) => {
    const text = value === undefined ? "" : detailOf(value).trim();
    const cut = text.length > MOST_DETAIL_CHARS ? `${text.slice(0, MOST_DETAIL_CHARS)}…` : text;
    const isSaid = name === "line" && message.includes(`, line ${text}:`);
    return cut === "" || isSaid ? [] : `  ${name}: ${cut.replaceAll("\n", "\n    ")}`;
  });
  return [`Error (${code}): ${message}`, ...lines, `Next: ${fix}`].join("\n");
}

function detailOf(value: Json): string {
  if (Array.isArray(value) && value.every((item) => typeof item === "string")) return value.join(", ");
  return typeof value === "string" ? value : stringifyJson(value);
}

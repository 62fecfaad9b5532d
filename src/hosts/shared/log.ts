import { type CallReport, CREDENTIAL, LOG_LEVELS, type LogLevel } from "../../kernel/host/observer.js";

const HIDDEN = "[not logged]";
const LONGEST_FAULT = 8000;
/** Shorter texts would match all over a stack. */
const SHORTEST_HIDDEN = 4;
const MAX_HIDDEN = 1000;
/** `JSON.parse` quotes ten characters of its input. */
const SHORTEST_PART = 8;

/**
 * @reference format Log lines
 * | Field | Meaning |
 * |---|---|
 * | `time`, `level` | The time in UTC, and `error`, `warn` or `info` |
 * | `event` | `call`, `fault` or `lines_dropped` |
 * | `receipt`, `parent` | The call's receipt, and that of the call above it. Plain reads and keyless failures have none |
 * | `key`, `type` | The row, if one was found |
 * | `actor`, `address` | `owner`, `anonymous` or a token's id, and the client's address |
 * | `state`, `error` | `ok`, `failed`, `denied` or `pending`, and the error's code |
 * | `ms`, `trace_id` | The call's duration, and the caller's trace |
 * | `fault` | The message and stack of a fault, which callers see as `internal` or `unavailable` |
 *
 * A repeat that is answered from its `Idempotency-Key` has no line, and a command with no server logs only faults. A
 * fault's text is cleared of tokens, generated owner keys, the call's vault values, URLs' queries and passwords, and
 * text arguments of four characters or more, also where it quotes only eight characters of one.
 *
 * The server never waits for a log's reader. Past 1 MiB of waiting lines it drops new ones, and `lines_dropped` later
 * gives their `count`. Lines that still wait at exit are lost.
 */

/** One JSON line for each call or fault, down to a level. */
export class Log {
  private readonly rank: number;

  constructor(
    level: LogLevel,
    private readonly stream: { write(entry: object): void },
  ) {
    this.rank = LOG_LEVELS.indexOf(level);
  }

  call(report: CallReport): void {
    const level = report.state === "failed" || report.state === "denied" ? "warn" : "info";
    if (this.shows(level)) this.stream.write({ level, event: "call", ...report });
  }

  fault(error: unknown, report?: CallReport, given: string[] = []): void {
    if (this.shows("error"))
      this.stream.write({ level: "error", event: "fault", ...report, fault: faultText(error, given) });
  }

  private shows(level: LogLevel): boolean {
    return LOG_LEVELS.indexOf(level) <= this.rank;
  }
}

/** An error's own words can quote whatever it was working on, as it is or as JSON. */
function faultText(error: unknown, given: string[]): string {
  const whole = error instanceof Error ? (error.stack ?? error.message) : String(error);
  const hidden = given.filter(({ length }) => length >= SHORTEST_HIDDEN).slice(0, MAX_HIDDEN);
  const spellings = hidden
    .flatMap((each) => [...new Set([each, JSON.stringify(each).slice(1, -1)])])
    .sort((first, second) => second.length - first.length);
  const text = spellings
    .reduce((text, each) => text.replaceAll(each, HIDDEN), whole)
    .replace(CREDENTIAL, HIDDEN)
    .slice(0, LONGEST_FAULT)
    .replace(/(:\/\/)[^\s/]*@/g, `$1${HIDDEN}@`)
    .replace(/(\/[^\s?/]*\?)\S+/g, `$1${HIDDEN}`);
  // The frames are the program's own words, which an argument can share by chance.
  const frames = /(?:\n {4}at .*)*$/.exec(text)?.[0] ?? "";
  return withoutPartsOf(spellings, text.slice(0, text.length - frames.length)) + frames;
}

/** Hides each stretch of a message that is also a stretch of one of the texts. */
function withoutPartsOf(texts: string[], message: string): string {
  const partAt = (text: string, at: number): string => text.slice(at, at + SHORTEST_PART);
  const characters = message.split("");
  const unquoted = new Set(characters.map((_, at) => partAt(message, at)));
  for (const text of texts)
    for (let at = 0; at + SHORTEST_PART <= text.length; at++) unquoted.delete(partAt(text, at));
  let hiddenUntil = -1;
  return characters
    .map((character, at) => {
      if (unquoted.has(partAt(message, at))) return at < hiddenUntil ? "" : character;
      const continues = at <= hiddenUntil;
      hiddenUntil = at + SHORTEST_PART;
      return continues ? "" : HIDDEN;
    })
    .join("");
}

import { ifQuick, OVER_BUDGET, risk } from "../metering/meter.js";
import type { Offload } from "../metering/offload.js";

export type Tag = {
  key: string;
  body: string;
  /** A second closer follows, so where the body ends is in doubt and the call must be refused. */
  surplusCloser: boolean;
};

export type IgnoredTag = { key: string; reason: string };

const NAME = "[A-Za-z][A-Za-z0-9_]{0,63}";
const MOST_IGNORED = 100;

/** Finds the `[KEY]body[/KEY]` calls in a model's text. It stops after one more than `maxTags`. */
export function scanTags(text: string, maxTags: number): { tags: Tag[]; ignored: IgnoredTag[] } {
  risk(text.length * 2);
  const code = new CodeRegions(text);
  const closers = new Map<string, Cursor>();
  for (const found of text.matchAll(new RegExp(`\\[/(${NAME})\\]`, "g"))) {
    cursorFor(closers, found[1] ?? "").add(found.index);
  }
  const tags: Tag[] = [];
  const ignored: IgnoredTag[] = [];
  const lastTagByKey = new Map<string, Tag>();
  const ignore = (key: string, reason: string): void => {
    if (ignored.length < MOST_IGNORED) ignored.push({ key, reason });
  };
  const ignoreAllIn = (start: number, end: number, place: string): void => {
    for (const found of text.slice(start, end).matchAll(/\[([A-Z][A-Z0-9_]{0,63})\]/g)) {
      ignore(found[1] ?? "", `It is inside ${place}.`);
    }
  };

  const tokens = new RegExp(`\`+|~{3,}|\\[(/?)(${NAME})\\]`, "g");
  for (let token = tokens.exec(text); token && tags.length <= maxTags; token = tokens.exec(text)) {
    const [written, slash, key] = token;
    const after = tokens.lastIndex;
    if (key === undefined) {
      const region = code.openedBy(written, token.index);
      if (region) ignoreAllIn(after, region.end, `a ${region.kind}`);
      tokens.lastIndex = region?.end ?? after;
      continue;
    }
    if (slash) {
      const tag = lastTagByKey.get(key);
      if (tag) tag.surplusCloser = true;
      continue;
    }
    const closer = closers.get(key)?.next(after);
    if (key !== key.toUpperCase()) {
      if (closer !== undefined) ignore(key, "Tags are written in upper case.");
    } else if (key === "REPLY") {
      tokens.lastIndex = closer ?? text.length;
      ignoreAllIn(after, tokens.lastIndex, "[REPLY]");
    } else if (closer === undefined) {
      ignore(key, `It is unclosed: no [/${key}] follows.`);
    } else {
      const tag = { key, body: unescapeClosers(key, text.slice(after, closer)), surplusCloser: false };
      tags.push(tag);
      lastTagByKey.set(key, tag);
      tokens.lastIndex = closer + `[/${key}]`.length;
    }
  }
  return { tags, ignored };
}

/** The same for a caller's text, which may be long. */
export async function meteredScan(
  text: string,
  maxTags: number,
  offload: Offload,
): Promise<ReturnType<typeof scanTags>> {
  const quick = ifQuick(() => scanTags(text, maxTags));
  return quick === OVER_BUDGET ? offload("scanTags", text, maxTags) : quick;
}

// `[\/KEY]` stands for `[/KEY]`, and each further backslash for one fewer, so any text can be written.
const unescapeClosers = (key: string, body: string): string =>
  !body.includes(`/${key}]`) ? body : body.replace(new RegExp(`\\[\\\\(\\\\*/${key}\\])`, "g"), "[$1");

/** The tag that calls `key` with exactly this body. */
export function formatTag(key: string, body: string): string {
  // An import would otherwise compile an expression for each of its rows.
  if (!body.includes(`/${key}]`)) return `[${key}]${body}[/${key}]`;
  return `[${key}]${body.replace(new RegExp(`\\[(\\\\*/${key}\\])`, "g"), "[\\$1")}[/${key}]`;
}

/** Finds where Markdown code ends. Positions must be asked for in rising order, which keeps a scan linear. */
class CodeRegions {
  private readonly backtickRuns = new Map<number, Cursor>();
  private readonly paragraphEnds = new Cursor();

  constructor(private readonly text: string) {
    for (const run of text.matchAll(/`+/g)) cursorFor(this.backtickRuns, run[0].length).add(run.index);
    for (const blank of text.matchAll(/\n[ \t\r]*(?=\n)/g)) this.paragraphEnds.add(blank.index);
  }

  /** The code that a run of backticks or tildes opens, or undefined when the run is plain text. */
  openedBy(run: string, start: number): { kind: "code fence" | "code span"; end: number } | undefined {
    const afterRun = start + run.length;
    if (this.opensFence(run, start)) return { kind: "code fence", end: this.fenceEnd(run, afterRun) };
    if (!run.startsWith("`")) return undefined;
    const closer = this.backtickRuns.get(run.length)?.next(afterRun);
    const paragraphEnd = this.paragraphEnds.next(afterRun) ?? this.text.length;
    return closer !== undefined && closer < paragraphEnd
      ? { kind: "code span", end: closer + run.length }
      : undefined;
  }

  private opensFence(run: string, start: number): boolean {
    if (run.length < 3 || !/(?:^|\n)[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?$/.test(this.lineStartBefore(start)))
      return false;
    // A second run of backticks on the same line makes the first a span's opener.
    const restOfLine = /[^`\n]*(`?)/y;
    restOfLine.lastIndex = start + run.length;
    return run.startsWith("~") || restOfLine.exec(this.text)?.[1] === "";
  }

  private lineStartBefore(position: number): string {
    const reach = 40;
    return position <= reach
      ? this.text.slice(0, position)
      : `…${this.text.slice(position - reach, position)}`;
  }

  private fenceEnd(run: string, from: number): number {
    const closers = /\n[ \t>]*(`+|~+)[ \t\r]*(?=\n|$)/g;
    closers.lastIndex = from;
    for (let found = closers.exec(this.text); found; found = closers.exec(this.text)) {
      if (found[1]?.startsWith(run)) return closers.lastIndex;
    }
    return this.text.length;
  }
}

/** Rising positions, read once from first to last. */
class Cursor {
  private readonly positions: number[] = [];
  private index = 0;

  add(position: number): void {
    this.positions.push(position);
  }

  /** The first position at or after `from`. */
  next(from: number): number | undefined {
    while ((this.positions[this.index] ?? from) < from) this.index++;
    return this.positions[this.index];
  }
}

function cursorFor<Key>(cursors: Map<Key, Cursor>, key: Key): Cursor {
  const cursor = cursors.get(key) ?? new Cursor();
  cursors.set(key, cursor);
  return cursor;
}

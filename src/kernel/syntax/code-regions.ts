/** Finds where Markdown code ends. Positions must be asked for in rising order, which keeps a scan linear. */
export class CodeRegions {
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
export class Cursor {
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

export function cursorFor<Key>(cursors: Map<Key, Cursor>, key: Key): Cursor {
  const cursor = cursors.get(key) ?? new Cursor();
  cursors.set(key, cursor);
  return cursor;
}

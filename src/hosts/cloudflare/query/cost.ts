// The most work that a query can take, from its compiled program and the sizes of the tables.
import { GrammarError } from "../../../kernel/errors.js";
import { noteWork } from "../../../util/time.js";
import { comparisonsOf } from "./functions.js";
import { ADVANCES, type Instruction, PLACES, type Step, stepsOf, tooComplex } from "./program.js";
import { countRuns, numberIn, type Runs, sumOf } from "./runs.js";
import type { Tree } from "./tables.js";
import { functionOf, INSERTS, type Query, type Value, Values } from "./values.js";

/** One is the work of a simple instruction, and all of them take about a second. */
const MOST_WORK = 100_000_000;
const WORK_PER_MS = MOST_WORK / 1000;
const WORK = { row: 40, copiedByte: 1 / 64, readByte: 1 / 4, keptByte: 1 / 4, comparison: 1 / 8 };
/** A row of the result is in memory before its size can be checked. */
const MOST_ROW_BYTES = 25 * 1024 * 1024;
const MOST_ROUNDS = 12;
const EQUALITY_SEEKS_ONLY = 2;

/** Throws unless the query is cheap enough at its worst. Gives how often each step can then run. */
export function refuseIfCostly(
  program: Instruction[],
  arities: Query["arities"],
  treeAt: (page: number) => Tree,
): Runs {
  const steps = stepsOf(program);
  const trees = new Map<number, Tree[]>();
  for (const { opcode, p1, p2 } of program)
    if (opcode === "OpenRead" || opcode === "ReopenIdx")
      trees.set(p1, [...(trees.get(p1) ?? []), treeAt(p2)]);
  for (const { p1, p2 } of program.filter(({ opcode }) => opcode === "Column"))
    for (const { table, columns } of trees.get(p1) ?? []) if (columns[p2]) table.wanted.add(columns[p2]);
  const query = { steps, trees, arities, byOpcode: new Map<string, Step[]>() };
  for (const step of steps)
    query.byOpcode.set(step.opcode, [...(query.byOpcode.get(step.opcode) ?? []), step]);
  // Measuring the columns reads their tables, so it is done only if the query's cost depends on it.
  const unmeasured = new Estimate(query, false);
  const estimate = unmeasured.fits() ? unmeasured : new Estimate(query, true);
  if (estimate !== unmeasured && !estimate.fits())
    throw tooComplex(
      "at worst it would go through too many rows or bytes",
      "Join by a primary key, group before joining, put a LIMIT on a subquery, or work on shorter values.",
    );
  estimate.refuseWorkOnParts();
  noteWork(estimate.work / WORK_PER_MS);
  return estimate.runs;
}

/** Whether a step is the call in `typeof(x) = 'text'`, as a condition that no OR can get round. */
function keepsOnlyText(call: Step, steps: Step[]): boolean {
  if (functionOf(call) !== "typeof") return false;
  const test = steps.find(
    ({ opcode, addr, p3 }) => opcode === "Ne" && p3 === call.p3 && addr > call.addr && addr <= call.addr + 2,
  );
  if (!test) return false;
  const waysIn = steps.filter(({ addr }) => addr === test.addr + 1).flatMap(({ previous }) => previous);
  return (
    steps.some(({ opcode, p2, p4 }) => opcode === "String8" && p2 === test.p1 && p4 === "text") &&
    waysIn.every(({ addr }) => addr >= test.addr)
  );
}

class Estimate {
  runs: Runs;
  work = 0;
  private values: Values;

  constructor(
    private readonly query: Query,
    private readonly measures: boolean,
  ) {
    this.runs = new Map(query.steps.map((step) => [step, 0]));
    this.values = new Values(query, this.runs, measures);
  }

  /** What one loop adds to a temporary table, another goes through. So the count is repeated until it stays. */
  fits(): boolean {
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const runs = countRuns(this.query.steps, (cursor, entries) => this.advances(cursor, entries));
      if (this.query.steps.every((step) => runs.get(step) === this.runs.get(step))) {
        this.work = sumOf(this.query.steps, (step) => this.workOfRows(step) + this.workOfBytes(step));
        return this.work <= MOST_WORK;
      }
      this.runs = runs;
      this.values = new Values(this.query, runs, this.measures);
      if (sumOf(this.query.steps, (step) => this.workOfRows(step)) > MOST_WORK) return false;
    }
    return false;
  }

  /** A column holds only the hash of a text that is stored in parts, and SQL would work on that. */
  refuseWorkOnParts(): void {
    const columnsRead = (steps: Step[]) =>
      steps.flatMap((step) => this.values.argumentsOf(step).flatMap(({ columns }) => columns));
    const computing = this.query.steps.filter(
      (step) =>
        /^(?:Concat|Cast|VFilter)$/.test(step.opcode) || !/^(?:count|typeof)?$/.test(functionOf(step) ?? ""),
    );
    const guarded = columnsRead(this.query.steps.filter((step) => keepsOnlyText(step, this.query.steps)));
    const opened = [...this.query.trees.values()].flat();
    for (const [table, column] of columnsRead(computing)) {
      // Of a table that is read twice, the condition may be about the other reading.
      const readings = opened.filter((tree) => tree.table === table && tree.columns.includes(column));
      const isGuarded = readings.length === 1 && guarded.some((one) => one[0] === table && one[1] === column);
      if (isGuarded || !table.holdsParts(column)) continue;
      throw new GrammarError(
        "too_large",
        `Some of ${table.name}.${column} is over 128 KB. On Cloudflare a query can select such a text, but not look inside it.`,
        `Select the column as it is, or name its table only once and leave those rows out with WHERE typeof(${column}) = 'text'.`,
      );
    }
  }

  private advances(cursor: number, entries: number): number {
    if (this.values.find(["VOpen"], cursor).length > 0) {
      const { max, total } = this.values.documentsOf(cursor);
      // A member of a JSON list takes at least two bytes.
      return Math.ceil(Math.min(entries * max, total) / 2);
    }
    const trees = this.query.trees.get(cursor);
    if (trees) return sumOf(trees, (tree) => this.rowsMet(cursor, tree, entries));
    const inserted = sumOf(this.values.insertsInto(cursor), (step) => this.runs.get(step) as number);
    // ORDER BY with a LIMIT drops its last row to make room for a better one.
    const [trimmer] = this.values.find(["Last"], cursor).flatMap(({ previous }) => previous);
    const kept = trimmer?.opcode === "IfNotZero" ? numberIn(trimmer.p1, this.query.steps) : inserted;
    return entries * Math.min(inserted, kept);
  }

  private rowsMet(cursor: number, { table, columns, uniqueBy }: Tree, entries: number): number {
    const seeks = this.values.find(PLACES, cursor);
    const isLookup =
      this.values.find(["OpenRead", "ReopenIdx"], cursor).every(({ p5 }) => p5 & EQUALITY_SEEKS_ONLY) &&
      seeks.every(({ opcode }) => opcode === "SeekGE" || opcode === "SeekLE");
    if (!isLookup) return entries * table.rows;
    if (uniqueBy && seeks.every(({ p4 }) => Number(p4) >= uniqueBy)) return entries;
    // Different keys find different rows, unless they are converted to another type first.
    const type = table.types.get(columns[0] ?? "");
    const repeats = sumOf(seeks, (seek) => {
      const key = this.values.argumentsOf(seek)[0] as Value;
      const isAlike = key.columns.every(([source, column]) => source.types.get(column) === type);
      return (isAlike ? key.repeats : undefined) ?? entries;
    });
    return Math.min(entries, repeats) * table.rows;
  }

  private workOfRows(step: Step): number {
    const { opcode, p1 } = step;
    const runs = this.runs.get(step) as number;
    // It counts the rows of each page, without reading them.
    if (opcode === "Count") return runs * (1 + this.advances(p1, 1));
    return runs * (ADVANCES.has(opcode) || PLACES.has(opcode) || INSERTS.has(opcode) ? WORK.row : 1);
  }

  private workOfBytes(step: Step): number {
    const { opcode, p2, p3 } = step;
    if (/Column$/.test(opcode)) return this.values.madeBy(step, p3).total * WORK.copiedByte;
    if (/Data$/.test(opcode)) return this.values.madeBy(step, p2).total * WORK.copiedByte;
    const args = this.values.argumentsOf(step);
    const read = sumOf(args, ({ total }) => total);
    if (opcode === "ResultRow" && sumOf(args, ({ max }) => max) > MOST_ROW_BYTES)
      return Number.POSITIVE_INFINITY;
    if (INSERTS.has(opcode)) return read * WORK.keptByte;
    const name = functionOf(step);
    if (name === undefined) return read * (opcode === "VFilter" ? WORK.readByte : WORK.copiedByte);
    const made = /^Agg(?:Step|Inverse)/.test(opcode)
      ? 0
      : this.values.madeBy(step, opcode === "AggFinal" ? step.p1 : p3).total;
    return (read + made) * WORK.readByte + comparisonsOf(name, args) * WORK.comparison;
  }
}

// Where each value of a query comes from, and so how large it can be.
import { spend } from "../../../kernel/metering/meter.js";
import { LONGEST_VALUE, resultSize } from "./functions.js";
import { ADVANCES, opcodes, PLACES, type Step, VISIT_STEPS } from "./program.js";
import { type Runs, sumOf } from "./runs.js";
import { NUMBER_BYTES, type Size, type Tree } from "./tables.js";
import type { QueryText } from "./text.js";

export interface Query {
  steps: Step[];
  byOpcode: Map<string, Step[]>;
  /** What each cursor on a stored table reads. */
  trees: Map<number, Tree[]>;
  arities: QueryText["arities"];
}

export const INSERTS = opcodes("Insert IdxInsert SorterInsert");
const SEEKS = opcodes(
  "SeekLT SeekLE SeekGE SeekGT IdxLE IdxGT IdxLT IdxGE Found NotFound NoConflict IfNoHope Filter FilterAdd",
);
const PAIRS = opcodes(
  "Concat Add Subtract Multiply Divide Remainder BitAnd BitOr ShiftLeft ShiftRight And Or",
);
const COMPARES = opcodes("Eq Ne Lt Le Gt Ge");
const COPIES = opcodes("Copy SCopy Move");
const RECORDS = opcodes("MakeRecord RowData SorterData");
const WRITES_P1 = opcodes("AggFinal");
const WRITES_P2 =
  opcodes(`Integer Int64 Real String8 String Blob Null BeginSubrtn Rowid IdxRowid NewRowid Sequence Count
  Not BitNot IsTrue IntCopy ZeroOrNull RowData SorterData Copy SCopy Move`);
const WRITES_P3 = new Set([...PAIRS, ...opcodes("Column VColumn MakeRecord Function PureFunc AggValue")]);
const READS_P1 = opcodes("If IfNot Not BitNot IsTrue Cast MustBeInt AddImm SCopy");

const range = (first: number, count: number): number[] =>
  Array.from({ length: count }, (_, at) => first + at);

export const functionOf = ({ opcode, p4 }: Step): string | undefined =>
  /^(?:Function|PureFunc|Agg)/.test(opcode) ? p4?.replace(/\(.*/, "") : undefined;

/** How many registers in a row a step copies or clears. */
const widthOf = ({ opcode, p2, p3 }: Step): number =>
  ({ Copy: p3 + 1, Move: p3, Null: Math.max(1, p3 - p2 + 1) })[opcode] ?? 1;

function writes(step: Step, register: number): boolean {
  const { opcode, p1, p2, p3 } = step;
  if (WRITES_P2.has(opcode)) return register >= p2 && register < p2 + widthOf(step);
  return WRITES_P3.has(opcode) ? register === p3 : WRITES_P1.has(opcode) && register === p1;
}

/** The registers whose values are read, and whose sizes therefore add to a step's cost. */
function argumentsOf(step: Step, { steps, arities }: Query): number[] {
  const { opcode, p1, p2, p3, p4, p5, addr } = step;
  if (PAIRS.has(opcode)) return [p1, p2];
  if (COMPARES.has(opcode)) return [p1, p3];
  if (READS_P1.has(opcode)) return [p1];
  if (INSERTS.has(opcode)) return [p2];
  if (COPIES.has(opcode)) return range(p1, widthOf(step));
  if (SEEKS.has(opcode)) return range(p3, Number(p4) || 1);
  if (opcode === "SeekRowid" || opcode === "SorterCompare") return [p3];
  if (/^(?:MakeRecord|Affinity|ResultRow)$/.test(opcode)) return range(p1, p2);
  if (opcode === "Compare") return [...range(p1, p3), ...range(p2, p3)];
  if (opcode === "AggStep" || opcode === "AggInverse") return range(p2, p5);
  if (opcode === "VFilter")
    return range(p3 + 2, steps.find((one) => one.addr === addr - 1 && one.p2 === p3 + 1)?.p1 ?? 2);
  if (opcode !== "Function" && opcode !== "PureFunc") return [];
  const count = Number(/\((-?\d+)\)/.exec(p4 ?? "")?.[1]);
  return range(p2, count >= 0 ? count : (arities.get(functionOf(step) as string) ?? 3));
}

/** The nearest steps before `step` that pass `test`. `isStale` says that `step` can run twice with none between. */
function nearest(step: Step, test: (earlier: Step) => boolean): { found: Step[]; isStale: boolean } {
  const found: Step[] = [];
  const seen = new Set(step.previous);
  for (const earlier of seen) {
    if (test(earlier)) found.push(earlier);
    else for (const before of earlier.previous) seen.add(before);
  }
  spend(seen.size * VISIT_STEPS);
  return { found, isStale: seen.has(step) && !test(step) };
}

export interface Value extends Size {
  /** The stored columns from which it may have come unchanged. */
  columns: [Tree["table"], string][];
  /** How often it can be the same, where that is known. */
  repeats?: number;
}

const either = (values: Value[]): Value => ({
  max: Math.max(0, ...values.map(({ max }) => max)),
  total: sumOf(values, ({ total }) => total),
  columns: [...new Set(values.flatMap(({ columns }) => columns))],
  repeats: values.length === 1 ? values[0]?.repeats : undefined,
});

/** A value's `total` is its bytes over every run of the step that makes or reads it. */
export class Values {
  private readonly made = new Map<Step, Map<number, Value>>();

  constructor(
    private readonly query: Query,
    private readonly runs: Runs,
    private readonly measures: boolean,
  ) {}

  argumentsOf(step: Step): Value[] {
    return argumentsOf(step, this.query).map((register) => this.read(step, register));
  }

  /** What a step leaves in a register. A negative one, `~field`, means a field of the record that it leaves. */
  madeBy(step: Step, register: number): Value {
    const made = this.made.get(step) ?? new Map<number, Value>();
    const known = made.get(register);
    if (known) return known;
    // A value that is made from itself can grow to any size.
    this.made.set(step, made.set(register, this.each(step, LONGEST_VALUE)));
    const value = this.within(step, this.make(step, register), false);
    made.set(register, value);
    return value;
  }

  /** The steps that add to a temporary table, through this cursor or a duplicate. */
  insertsInto(cursor: number): Step[] {
    const [original = cursor] = this.find(["OpenDup"], cursor).map(({ p2 }) => p2);
    if (original !== cursor) return this.insertsInto(original);
    return this.through(cursor);
  }

  private through(cursor: number): Step[] {
    const duplicates = this.all("OpenDup").filter(({ p2 }) => p2 === cursor);
    return [
      ...this.find(INSERTS, cursor),
      ...[...new Set(duplicates.map(({ p1 }) => p1))].flatMap((one) => this.through(one)),
    ];
  }

  find(names: Iterable<string>, cursor: number): Step[] {
    return [...names].flatMap((opcode) => this.all(opcode).filter(({ p1 }) => p1 === cursor));
  }

  private all(opcode: string): Step[] {
    const steps = this.query.byOpcode.get(opcode) ?? [];
    spend(steps.length);
    return steps;
  }

  /** The JSON that a cursor of json_each or json_tree goes through. */
  documentsOf(cursor: number): Value {
    return either(this.find(["VFilter"], cursor).map((step) => this.read(step, step.p3 + 2)));
  }

  private runsOf(step: Step): number {
    return this.runs.get(step) as number;
  }

  private each(step: Step, max: number): Value {
    return { max, total: max * this.runsOf(step), columns: [] };
  }

  /** Where a step may meet the same value again, that may be the largest one every time. */
  private within(step: Step, value: Value, isStale: boolean): Value {
    const { max, total } = this.each(step, Math.min(value.max, LONGEST_VALUE));
    if (isStale) return { max, total, columns: value.columns };
    return { ...value, max, total: Math.min(total, value.total) };
  }

  private read(step: Step, register: number): Value {
    const { found, isStale } = nearest(step, (earlier) => writes(earlier, register));
    return this.within(step, either(found.map((writer) => this.madeBy(writer, register))), isStale);
  }

  private make(step: Step, register: number): Value {
    const { opcode, p1, p2, p4 } = step;
    if (COPIES.has(opcode)) return this.read(step, p1 + register - p2);
    if (opcode === "String8") return this.each(step, Buffer.byteLength(p4 ?? ""));
    if (opcode === "String" || opcode === "Blob") return this.each(step, p1);
    if (opcode === "Column") return this.column(step, p1, p2);
    const field = register < 0 ? ~register : undefined;
    if (opcode === "RowData" || opcode === "SorterData") return this.column(step, p1, field);
    if (opcode === "MakeRecord" && field !== undefined)
      return field < p2 ? this.read(step, p1 + field) : this.each(step, 0);
    if (opcode === "VColumn") return this.member(step);
    const name = opcode === "Concat" || opcode === "MakeRecord" ? "concat" : functionOf(step);
    if (!name) return this.each(step, NUMBER_BYTES);
    if (opcode.startsWith("Agg")) return this.aggregate(step, name);
    const [first, other] = nearest(step, (earlier) => writes(earlier, p2)).found;
    const format = first?.opcode === "String8" && !other ? (first.p4 ?? "") : undefined;
    return { ...resultSize(name, this.argumentsOf(step), this.runsOf(step), format), columns: [] };
  }

  private aggregate(step: Step, name: string): Value {
    const adders = this.all("AggStep").filter(({ p3 }) => p3 === step.p1);
    const added = either(adders.flatMap((adder) => this.argumentsOf(adder)));
    const result = resultSize(
      name,
      [added],
      sumOf(adders, (adder) => this.runsOf(adder)) + this.runsOf(step),
    );
    const max = /concat|_agg|_group_/.test(name) ? result.total : result.max;
    return this.within(step, { max, total: result.total, columns: [] }, step.opcode === "AggValue");
  }

  /** A field of the cursor's row, or without one the whole row of a temporary table. */
  private column(step: Step, cursor: number, field?: number): Value {
    const [pseudo] = this.find(["OpenPseudo"], cursor);
    if (pseudo) return this.fieldOf(step, pseudo.p2, field);
    const stored = (this.query.trees.get(cursor) ?? []).map(({ table, columns }): Value => {
      const column = columns[field as number] ?? null;
      const size = table.sizeOf(column, this.measures);
      if (column === null) return { ...size, columns: [] };
      return { ...size, columns: [[table, column]], repeats: column === table.key ? 1 : undefined };
    });
    const inserted = this.insertsInto(cursor).map((insert) => this.fieldOf(insert, insert.p2, field));
    return this.scanned(step, cursor, either([...stored, ...inserted]));
  }

  /** Each time that a cursor is placed, it can meet each row once. */
  private scanned(step: Step, cursor: number, all: Value, times?: number): Value {
    const indexes = this.all("DeferredSeek").filter(({ p3 }) => p3 === cursor);
    const cursors = new Set([cursor, ...indexes.map(({ p1 }) => p1)]);
    const passes =
      times ??
      sumOf(
        [...cursors].flatMap((one) => this.find(PLACES, one)),
        (one) => this.runsOf(one),
      );
    const moves = ({ opcode, p1 }: Step) => cursors.has(p1) && (ADVANCES.has(opcode) || PLACES.has(opcode));
    return this.within(
      step,
      { ...all, total: all.total * passes, repeats: all.repeats && all.repeats * passes },
      nearest(step, moves).isStale,
    );
  }

  /** A field of the record that a register holds. */
  private fieldOf(step: Step, register: number, field?: number): Value {
    if (field === undefined) return this.read(step, register);
    const { found, isStale } = nearest(step, (earlier) => writes(earlier, register));
    const fields = found.map((writer) => this.madeBy(writer, RECORDS.has(writer.opcode) ? ~field : register));
    return this.within(step, either(fields), isStale);
  }

  /** A column of json_each, whose members do not overlap. The first four are the key, value, type and atom. */
  private member(step: Step): Value {
    const { max, total } = this.documentsOf(step.p1);
    const most = { max: 6 * max + NUMBER_BYTES, total: 6 * total, columns: [] };
    return step.p2 < 4 ? this.scanned(step, step.p1, most, 1) : this.each(step, most.max);
  }
}

// A query as SQLite compiles it, which EXPLAIN lists. https://sqlite.org/opcode.html describes each instruction.
import { GrammarError } from "../../../kernel/errors.js";

export interface Instruction {
  addr: number;
  opcode: string;
  p1: number;
  p2: number;
  p3: number;
  p4: string | null;
  p5: number;
}

/** An instruction, on one path through subroutines and coroutines. */
export interface Step extends Instruction {
  next: Edge[];
  previous: Step[];
}

export interface Edge {
  from: Step;
  to: Step;
  /** It does not lead to the following instruction. */
  isJump: boolean;
}

export const opcodes = (names: string): Set<string> => new Set(names.trim().split(/\s+/));

const MOST_STEPS = 4000;
/** Checking a query is counted work too, and this is what it costs to look at one of its steps. */
export const VISIT_STEPS = 10;

/** These move a cursor on by one row, and jump if there is one. */
export const ADVANCES = opcodes("Next Prev SorterNext VNext");
/** These put a cursor somewhere, from where it can advance again. */
export const PLACES =
  opcodes(`Rewind Last Sort SorterSort VFilter SeekLT SeekLE SeekGE SeekGT SeekRowid NotExists
  Found NotFound NoConflict IfNoHope IfEmpty IfSizeBetween`);
const BRANCHES =
  opcodes(`Once If IfNot IsNull NotNull IsType IfNullRow Eq Ne Lt Le Gt Ge ElseEq MustBeInt IfNotOpen
  IdxLE IdxGT IdxLT IdxGE RowSetTest IfPos IfNotZero DecrJumpZero Filter SorterCompare SequenceTest SeekScan`);
const STRAIGHT =
  opcodes(`Transaction Integer Int64 Real String8 String Null SoftNull Blob Move Copy SCopy IntCopy
  ResultRow Concat Add Subtract Multiply Divide Remainder BitAnd BitOr ShiftLeft ShiftRight AddImm RealAffinity Cast
  Permutation Compare And Or IsTrue Not BitNot ZeroOrNull Column Affinity MakeRecord Count OpenRead ReopenIdx OpenDup
  OpenAutoindex OpenEphemeral SorterOpen OpenPseudo Close SeekHit Sequence NewRowid Insert Delete SorterData RowData
  Rowid NullRow SeekEnd IdxInsert SorterInsert IdxDelete DeferredSeek IdxRowid FinishSeek ResetSorter OffsetLimit
  AggInverse AggStep AggValue AggFinal CollSeq VOpen VInitIn VColumn Function PureFunc ClrSubtype GetSubtype
  SetSubtype FilterAdd BeginSubrtn Noop Explain`);

export const tooComplex = (cause: string, fix = "Split it into simpler queries."): GrammarError =>
  new GrammarError(
    "too_large",
    `The query was not run, since on Cloudflare it could not be stopped: ${cause}.`,
    fix,
    {
      rule: "too_complex",
    },
  );

export const tooLong = (): GrammarError => tooComplex("it is too long to check");

/** The registers whose values are known on a path: addresses to return to, and whether a LEFT JOIN has matched. */
type Known = Record<number, number>;
type Move = [address: number, known: Known];

/** Every way through the program. The first step is its start. */
export function stepsOf(program: Instruction[]): Step[] {
  const followed = new Set(
    program.filter((one) => one.opcode === "Return" || testsMatch(one, program)).map(({ p1 }) => p1),
  );
  const found = new Map<string, [Step, Known]>();
  const stepAt = ([address, known]: Move): Step => {
    const key = `${address} ${JSON.stringify(known)}`;
    const entry = found.get(key) ?? [{ ...(program[address] as Instruction), next: [], previous: [] }, known];
    if (found.set(key, entry).size > MOST_STEPS) throw tooLong();
    return entry[0];
  };
  stepAt([0, {}]);
  for (const [from, known] of found.values()) {
    for (const move of movesOf(from, known, program, followed)) {
      const to = stepAt(move);
      from.next.push({ from, to, isJump: to.addr !== from.addr + 1 });
      to.previous.push(from);
    }
  }
  return Array.from(found.values(), ([step]) => step);
}

/** A LEFT JOIN that has found no row goes through its loop's body once more, with nulls. */
const testsMatch = ({ opcode, addr, p3 }: Instruction, program: Instruction[]): boolean =>
  opcode === "IfPos" && p3 === 0 && program.slice(addr + 1, addr + 3).some((one) => one.opcode === "NullRow");

function movesOf(step: Instruction, known: Known, program: Instruction[], followed: Set<number>): Move[] {
  const { opcode, addr, p1, p2, p3 } = step;
  const { [p1]: value, ...others } = known;
  const to = (...addresses: number[]): Move[] => addresses.map((address) => [address, known]);
  switch (opcode) {
    case "Halt":
      return [];
    case "Init":
    case "Goto":
      return to(p2);
    case "Jump":
      return to(p1, p2, p3);
    case "Gosub":
      return [[p2, { ...known, [p1]: addr }]];
    case "Return":
      if (value !== undefined || p3 === 1) return [[(value ?? addr) + 1, others]];
      break;
    case "InitCoroutine":
      return [[p2 || addr + 1, { ...known, [p1]: p3 - 1 }]];
    case "Yield":
      if (value !== undefined) return [[value + 1, { ...known, [p1]: addr }]];
      break;
    case "EndCoroutine":
      if (value !== undefined) return [[(program[value] as Instruction).p2, { ...known, [p1]: addr - 1 }]];
      break;
    case "BeginSubrtn": {
      const { [p2]: _, ...rest } = known;
      return [[addr + 1, rest]];
    }
    default:
      if (opcode === "Integer" && followed.has(p2)) return [[addr + 1, { ...known, [p2]: p1 }]];
      if (value !== undefined && testsMatch(step, program)) return [[value > 0 ? p2 : addr + 1, others]];
      if (STRAIGHT.has(opcode)) return to(addr + 1);
      if ([ADVANCES, PLACES, BRANCHES].some((kind) => kind.has(opcode))) return to(addr + 1, p2 || addr + 1);
  }
  throw tooComplex(`the cost of its instruction ${opcode} is unknown`);
}

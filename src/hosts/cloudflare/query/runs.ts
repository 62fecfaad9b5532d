// How often each step of a query can run, whatever the tables hold. A step runs again only by going round a loop, and
// a loop goes round only by an edge of which there is a limited supply: a cursor's rows, or a LIMIT.
import { spend } from "../../../kernel/metering/meter.js";
import { ADVANCES, type Edge, PLACES, type Step, tooComplex, VISIT_STEPS } from "./program.js";

export type Runs = Map<Step, number>;

/** How often a cursor can advance in all, in a loop that is entered this many times. */
export type Advances = (cursor: number, entries: number) => number;

export const sumOf = <T>(items: Iterable<T>, measure: (item: T) => number): number =>
  [...items].reduce((sum, item) => sum + measure(item), 0);

export function countRuns(steps: Step[], advances: Advances): Runs {
  const runs: Runs = new Map();
  const cut = new Set<Edge>();
  const caps: Runs = new Map();
  const capOf = (step: Step): number => caps.get(step) ?? Number.POSITIVE_INFINITY;

  /** Counts the steps that remain of a loop once it is cut open, and that are gone through `passes` times. */
  function countPasses(region: Step[], passes: number): void {
    const taken = new Map<Edge, number>();
    for (const part of componentsOf(region, cut)) {
      const members = new Set(part);
      const inward = part.flatMap((step) =>
        [...new Set(step.previous)].flatMap(({ next }) =>
          next.filter((edge) => edge.to === step && (!members.has(edge.from) || cut.has(edge))),
        ),
      );
      const arrivals = sumOf(inward, (edge) => (cut.has(edge) ? passes : (taken.get(edge) ?? passes)));
      const entries = Math.min(passes, inward.length > 0 ? arrivals : passes, sumOf(part, capOf));
      if (isLoop(part, cut)) countPasses(part, entries + cutOpen(part, entries));
      else runs.set(part[0] as Step, entries);
      for (const edge of part.flatMap(({ next }) => next))
        taken.set(edge, edge.from.opcode === "Once" && !edge.isJump ? 1 : entries);
    }
  }

  /** Cuts the edges by which a loop goes round, and gives how often they can be taken. */
  function cutOpen(loop: Step[], entries: number): number {
    const members = new Set(loop);
    const edges = loop.flatMap(({ next }) => next).filter((edge) => members.has(edge.to) && !cut.has(edge));
    const counters = countersOn(edges, members, steps);
    // A LIMIT holds for the steps that cannot repeat without it. A row that fails the WHERE passes it by.
    for (const counter of counters) {
      const without = new Set([...cut, ...counter.edges]);
      for (const [step] of componentsOf(loop, without).filter((part) => !isLoop(part, without)) as [Step][])
        caps.set(step, Math.min(capOf(step), (counter.count + 1) * entries));
    }
    const placed = new Set(loop.filter(({ opcode }) => PLACES.has(opcode)).map(({ p1 }) => p1));
    const moves = edges.filter(
      ({ from, isJump }) => isJump && ADVANCES.has(from.opcode) && !placed.has(from.p1),
    );
    for (const edge of moves) cut.add(edge);
    if (moves.length > 0) {
      const cursors = new Set(moves.map(({ from }) => from.p1));
      return Math.min(
        sumOf(cursors, (cursor) => advances(cursor, entries)),
        sumOf(moves, ({ from }) => capOf(from)),
      );
    }
    const [least] = counters.sort((first, second) => first.count - second.count);
    if (!least)
      throw tooComplex(
        "nothing limits how often it repeats",
        "End the recursive SELECT with LIMIT and a number.",
      );
    for (const edge of least.edges) cut.add(edge);
    return least.count * entries;
  }

  countPasses(steps, 1);
  return runs;
}

/** Each LIMIT that a loop counts down, with the edges that spend it or an OFFSET. */
function countersOn(edges: Edge[], loop: Set<Step>, steps: Step[]): { edges: Edge[]; count: number }[] {
  const limits = edges.filter(({ from, isJump }) => from.opcode === "DecrJumpZero" && !isJump);
  const outside = (register: number): number => numberIn(register, steps, loop);
  return [...new Set(limits.map(({ from }) => from.p1))]
    .map((limit) => {
      const offset = steps.find(({ opcode, p1 }) => opcode === "OffsetLimit" && p1 === limit)?.p3;
      const skips = edges.filter(
        ({ from, isJump }) => from.opcode === "IfPos" && from.p1 === offset && isJump,
      );
      return {
        edges: [...limits.filter(({ from }) => from.p1 === limit), ...skips],
        count: outside(limit) + (offset ? outside(offset) : 0),
      };
    })
    .filter(({ count }) => Number.isFinite(count));
}

/** The LIMIT or OFFSET in a register, if the query spells it out and `loop` does not set it again. Otherwise infinity. */
export function numberIn(register: number, steps: Step[], loop?: Set<Step>): number {
  const sets = ({ opcode, p2 }: Step): boolean => opcode === "Integer" && p2 === register;
  spend(steps.length);
  const setters = steps.filter(sets);
  const checks = steps.filter(({ opcode, p1 }) => opcode === "MustBeInt" && p1 === register);
  const isKnown =
    setters.length > 0 &&
    setters.every((step) => step.p1 >= 0 && !loop?.has(step)) &&
    checks.every(({ previous }) => previous.every(sets));
  return isKnown ? Math.max(...setters.map(({ p1 }) => p1)) : Number.POSITIVE_INFINITY;
}

const isLoop = ([first, second]: Step[], cut: Set<Edge>): boolean =>
  second !== undefined || (first as Step).next.some((edge) => edge.to === first && !cut.has(edge));

/** The strongly connected components, each before those that it leads to. This is Tarjan's algorithm. */
function componentsOf(region: Step[], cut: Set<Edge>): Step[][] {
  spend(5 * VISIT_STEPS * region.length);
  const unvisited = new Set(region);
  const depths = new Map<Step, number>();
  const stack: Step[] = [];
  const parts: Step[][] = [];
  function visit(step: Step): number {
    unvisited.delete(step);
    const depth = stack.push(step) - 1;
    depths.set(step, depth);
    let lowest = depth;
    for (const edge of step.next) {
      if (cut.has(edge)) continue;
      lowest = Math.min(lowest, unvisited.has(edge.to) ? visit(edge.to) : (depths.get(edge.to) ?? lowest));
    }
    if (lowest < depth) return lowest;
    parts.push(stack.splice(depth));
    for (const member of parts.at(-1) as Step[]) depths.delete(member);
    return lowest;
  }
  for (const step of unvisited) visit(step);
  return parts.reverse();
}

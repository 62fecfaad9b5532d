import { type Caller, outOfScope, requireOwner } from "../caller.js";
import { GrammarError } from "../errors.js";
import { EFFECTS, type Effect, type RowDefinition } from "../row.js";
import { contains } from "../store/queries.js";
import type { Database } from "../store/store.js";
import { checkFlow } from "../syntax/flow/check.js";
import { operandsOf } from "../syntax/flow/operands.js";
import {
  flowError,
  keysMentionedIn,
  keysOf,
  type Sequence,
  type Step,
  stepsOf,
} from "../syntax/flow/tree.js";
import { isScriptRun } from "../syntax/plan.js";
import type { Defined } from "./define.js";
import type { Directory } from "./directory.js";
import type { Draft } from "./draft.js";
import { Row } from "./row.js";

/** Rows that are being written in the same batch, which a flow may already name. */
export type Siblings = ReadonlyMap<string, Row>;

export const strongest = (effects: Effect[]): Effect =>
  EFFECTS.findLast((effect) => effects.includes(effect)) ?? "read";

const keysCalledBy = ({ plan }: Row): string[] => (plan.kind === "flow" ? keysOf(plan.flow) : []);

/** Every row that these keys lead to, through any depth of flows, with the path to each. */
export async function rowsReached(
  directory: Directory,
  keys: string[],
  siblings?: Siblings,
): Promise<Map<string, { row?: Row; path: string[] }>> {
  const reached = new Map<string, { row?: Row; path: string[] }>(keys.map((key) => [key, { path: [key] }]));
  // A map's iterator also visits what is added on the way.
  for (const [key, entry] of reached) {
    entry.row = siblings?.get(key) ?? (await directory.catalog.find(key));
    for (const next of entry.row ? keysCalledBy(entry.row) : [])
      if (!reached.has(next)) reached.set(next, { path: [...entry.path, next] });
  }
  return reached;
}

/** Checks a flow against the rows that it names, and takes its effect and sensitivity from them. */
export async function linkFlow(
  directory: Directory,
  author: Caller,
  draft: Draft,
  row: Row,
  flow: Sequence,
  { previous, siblings }: { previous?: Row; siblings?: Siblings },
): Promise<Defined> {
  const { key, input_schema } = row.definition;
  const reached = await rowsReached(directory, keysOf(flow), siblings);
  const cycle = reached.get(key)?.path;
  const steps = new Map<string, RowDefinition>();
  for (const step of stepsOf(flow)) {
    if (step.key === cycle?.[0])
      throw flowError(
        step.place,
        `This makes a cycle: ${[key, ...cycle].join(" → ")}.`,
        "Remove one of those steps.",
      );
    const called = reached.get(step.key)?.row;
    if (!called) {
      const { message, fix, details } = await directory.unknownKey(step.key, author);
      throw flowError(step.place, message, fix).withDetails(details);
    }
    // Steps run on the flow's author's authority, so the author must be allowed to call each.
    if (!author.mayCallUnasked(called.definition)) throw outOfScope(step.key);
    if (isScriptRun(called.plan)) requireFixedCode(step);
    steps.set(step.key, called.definition);
  }
  checkFlow(
    flow,
    input_schema["x-arg-order"].length,
    (step) => (steps.get(step.key) as RowDefinition).input_schema,
  );

  const ofSteps = {
    effect: strongest([...steps.values()].map(({ effect }) => effect)),
    sensitive: [...steps.values()].some(({ sensitive }) => sensitive),
  };
  let { effect = ofSteps.effect, sensitive = ofSteps.sensitive } = draft;
  if (previous?.definition.type === "flow") {
    // An edit carries the old values along, and they say nothing about a step that is new.
    const added = [...steps.values()].filter((step) => !keysCalledBy(previous).includes(step.key));
    if (effect === previous.definition.effect)
      effect = strongest([effect, ...added.map((step) => step.effect)]);
    if (sensitive === previous.definition.sensitive) sensitive ||= added.some((step) => step.sensitive);
  }
  const warnings: string[] = [];
  if (ofSteps.sensitive) requireOwner(author, "write a flow with a sensitive step");
  if (ofSteps.sensitive && !sensitive)
    warnings.push(
      "It has a sensitive step and is not sensitive itself, so broad scopes reach that step through it.",
    );
  if (strongest([effect, ofSteps.effect]) !== effect) {
    requireOwner(author, "give a flow a weaker effect than its steps'");
    warnings.push(`Its effect is ${effect}, though a step's is ${ofSteps.effect}.`);
  }
  return { row: new Row({ ...row.definition, effect, sensitive }, row.author), warnings };
}

/** No escaping makes a value safe within JavaScript. A reference that is the whole argument is the script itself. */
function requireFixedCode(step: Step): void {
  const [code] = operandsOf(step, 2);
  if (!code || code.references.length === 0 || code.template.length === 1) return;
  throw flowError(
    step.place,
    "A value within a script's code would run as code.",
    'Pass it in input, as in SCRIPT_RUN: return input.name | {"name": "$1"}, or write $$ for a dollar sign.',
  );
}

/** The flows that name this row as a step. */
export async function flowsCalling(db: Database, key: string): Promise<Row[]> {
  const candidates = await db
    .selectFrom("directory")
    .selectAll()
    .where("type", "=", "flow")
    .where(contains(db, "content", `${key}:`))
    .execute();
  return candidates.map(Row.fromRecord).filter((flow) => keysCalledBy(flow).includes(key));
}

export async function refuseIfNeeded(db: Database, key: string, alsoGoing: string[] = []): Promise<void> {
  const flows = (await flowsCalling(db, key))
    .map(({ definition }) => definition.key)
    .filter((flow) => !alsoGoing.includes(flow))
    .sort();
  if (flows.length === 0) return;
  throw new GrammarError(
    "invalid",
    `${key} is a step of ${flows.join(", ")}.`,
    "Change or delete those flows first, or disable the row instead.",
    { flows },
  );
}

/** The same for any number of rows, with one look at the flows. */
export async function refuseIfAnyNeeded(db: Database, keys: Set<string>): Promise<void> {
  const flows = await db.selectFrom("directory").select("content").where("type", "=", "flow").execute();
  for (const key of new Set(flows.flatMap(({ content }) => keysMentionedIn(content))))
    if (keys.has(key)) await refuseIfNeeded(db, key);
}

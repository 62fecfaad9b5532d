import { Overtaken } from "../../../kernel/capability.js";
import { canonicalJson } from "../../../kernel/hash.js";
import type { Executors } from "../../../kernel/host/executor.js";
import type { Definition } from "../../../kernel/host/tracer.js";
import { parseStored } from "../../../kernel/json.js";
import type { Database } from "../../../kernel/store/store.js";
import { type Spec, specOf, type TestResult } from "../spec.js";
import { isOn, rootOf, type TaskWriter } from "../store.js";
import type { TaskRecord } from "../tables.js";
import { changedParts, commandsIn, definitionRefusal, type Stage } from "./definition.js";

// Work that lands on no branch has no tip to be compared with. So its definition is taken from the workspace at
// its first lease, and kept until it finishes: giving the task back and leasing it again changes nothing.

const haveSameCommands = (one: Spec, other: Spec): boolean =>
  canonicalJson(commandsIn(one)) === canonicalJson(commandsIn(other));

/** The definition as a task stores it, or null if it runs no command. */
export async function takeDefinition(executors: Executors, spec: Spec): Promise<string | null> {
  const commands = commandsIn(spec);
  const tracer = commands.tests.length > 0 && (await executors.on(spec.machine)).tracer;
  return tracer ? JSON.stringify(await tracer.trace(commands)) : null;
}

/**
 * Gives the step that stores a task's definition as it is leased. The files are read beforehand for the task that is
 * next, so that the transaction seldom waits for them, and never for a machine.
 */
export async function prepareDefinition(
  executors: Executors,
  db: Database,
  next: TaskRecord | undefined,
): Promise<(writer: TaskWriter, leased: TaskRecord) => Promise<void>> {
  const expected = next && (await rootOf(db, next));
  const prepared =
    expected?.definition === null ? await takeDefinition(executors, specOf(expected)) : undefined;
  return async (writer, leased) => {
    const root = await rootOf(writer.db, leased);
    const spec = specOf(root);
    if (root.definition !== null || commandsIn(spec).tests.length === 0) return;
    const isExpected = prepared !== undefined && expected && haveSameCommands(specOf(expected), spec);
    if (!isExpected && root.machine) throw new Overtaken();
    const present = isExpected ? prepared : await takeDefinition(executors, spec);
    if (present)
      await writer.update(root, { definition: (await definitionInUse(writer.db, spec)) ?? present });
  };
}

/** What another task with the same commands is held to, since its worker may have left the files changed. */
async function definitionInUse(db: Database, spec: Spec): Promise<string | null | undefined> {
  const { at } = await db
    .selectFrom("tasks")
    .select(db.fn.max("completed_at").as("at"))
    .where(isOn(spec.machine ?? null))
    .executeTakeFirstOrThrow();
  const others = await db
    .selectFrom("tasks")
    .select(["spec", "definition"])
    .where("definition", "is not", null)
    .where(isOn(spec.machine ?? null))
    // Accepted work may rightly have changed them.
    .where("updated_at", ">", at ?? "")
    .orderBy("updated_at", "desc")
    .execute();
  return others.find((other) => haveSameCommands(specOf(other), spec))?.definition;
}

export async function checkDefinition(
  executors: Executors,
  root: TaskRecord,
  stage: Stage,
): Promise<TestResult | undefined> {
  const tracer = root.definition !== null && (await executors.on(root.machine)).tracer;
  if (!tracer || root.definition === null) return undefined;
  const { parts, readings } = parseStored<Definition>(root.definition);
  // A live workspace has its dependencies installed.
  const changed = changedParts(
    specOf(root),
    readings,
    await tracer.read(parts),
    stage === "committed" ? "set up" : stage,
  );
  return definitionRefusal(
    changed,
    stage,
    " If the owner made it, retrying the task takes the files as they are now.",
  );
}

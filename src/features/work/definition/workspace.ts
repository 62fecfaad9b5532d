import { canonicalJson } from "../../../kernel/hash.js";
import type { Host } from "../../../kernel/host/host.js";
import type { Definition } from "../../../kernel/host/tracer.js";
import { parseStored } from "../../../kernel/json.js";
import type { Database } from "../../../kernel/store/store.js";
import { nextReady } from "../leases.js";
import { type Spec, specOf, type TestResult } from "../spec.js";
import { rootOf, type TaskWriter } from "../store.js";
import type { TaskRecord } from "../tables.js";
import { changedParts, commandsIn, definitionRefusal, type Stage } from "./definition.js";

// Work that lands on no branch has no tip to be compared with. So its definition is taken from the workspace at
// its first lease, and kept until it finishes: giving the task back and leasing it again changes nothing.

const haveSameCommands = (one: Spec, other: Spec): boolean =>
  canonicalJson(commandsIn(one)) === canonicalJson(commandsIn(other));

/** The definition as a task stores it, or null if it runs no command. */
export async function takeDefinition({ executor: { tracer } }: Host, spec: Spec): Promise<string | null> {
  const commands = commandsIn(spec);
  return tracer && commands.tests.length > 0 ? JSON.stringify(await tracer.trace(commands)) : null;
}

/**
 * Gives the step that stores a task's definition as it is leased. The files are read beforehand for the task that is
 * next, so that the transaction seldom waits for them.
 */
export async function prepareDefinition(
  host: Host,
  db: Database,
): Promise<(writer: TaskWriter, leased: TaskRecord) => Promise<void>> {
  const next = await nextReady(db);
  const expected = next && (await rootOf(db, next));
  const prepared = expected?.definition === null ? await takeDefinition(host, specOf(expected)) : null;
  return async (writer, leased) => {
    const root = await rootOf(writer.db, leased);
    if (root.definition !== null) return;
    const spec = specOf(root);
    const isExpected = prepared && expected && haveSameCommands(specOf(expected), spec);
    const present = isExpected ? prepared : await takeDefinition(host, spec);
    if (present)
      await writer.update(root, { definition: (await definitionInUse(writer.db, spec)) ?? present });
  };
}

/** What another task with the same commands is held to, since its worker may have left the files changed. */
async function definitionInUse(db: Database, spec: Spec): Promise<string | null | undefined> {
  const { at } = await db
    .selectFrom("tasks")
    .select(db.fn.max("completed_at").as("at"))
    .executeTakeFirstOrThrow();
  const others = await db
    .selectFrom("tasks")
    .select(["spec", "definition"])
    .where("definition", "is not", null)
    // Accepted work may rightly have changed them.
    .where("updated_at", ">", at ?? "")
    .orderBy("updated_at", "desc")
    .execute();
  return others.find((other) => haveSameCommands(specOf(other), spec))?.definition;
}

export async function checkDefinition(
  { executor: { tracer } }: Host,
  root: TaskRecord,
  stage: Stage,
): Promise<TestResult | undefined> {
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

import { z } from "zod";
import { OWNER_ACTOR } from "../caller.js";
import { type Capability, functionName } from "../capability.js";
import { NEW } from "../compare-and-swap.js";
import { GrammarError } from "../errors.js";
import type { JsonObject } from "../json.js";
import type { Ledger } from "../ledger/ledger.js";
import type { InputSchema, RowDraft } from "../row.js";
import { readSetting, setOnce } from "../store/queries.js";
import type { DirectoryRecord } from "../store/schema.js";
import type { Transaction } from "../store/store.js";
import { describeArguments } from "../syntax/args-line.js";
import { formatDocBlock } from "../syntax/doc-block.js";
import { formatTag } from "../syntax/tags.js";
import { withDefaults } from "./define.js";
import type { Directory } from "./directory.js";
import { derivedSchema } from "./input-schema.js";
import { ALWAYS_ENABLED, Row, SERVER } from "./row.js";
import { DirectoryWriter } from "./writer.js";

export function inputSchemaOf(declared: Pick<Capability, "args">): InputSchema {
  const { properties, required = [] } = z.toJSONSchema(z.object(declared.args), {
    io: "input",
    unrepresentable: "any",
    // Zod spells out the range of safe integers, which would cost a model tokens and tell it nothing.
    override: ({ jsonSchema }) => {
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  return {
    type: "object",
    properties: properties as InputSchema["properties"],
    required,
    "x-arg-order": Object.keys(declared.args),
  };
}

/** The directory row of a declared capability. */
function rowOf(declared: Capability): RowDraft {
  const input_schema = inputSchemaOf(declared);
  return {
    key: declared.key,
    type: "fn",
    target: functionName(declared),
    content: formatDocBlock({
      WHAT: declared.what,
      WHEN_TO_USE: declared.whenToUse,
      ARGS: describeArguments(input_schema),
      EX: formatTag(declared.key, declared.example),
      TESTS: declared.tests.join("\n"),
    }),
    input_schema,
    ontology: declared.ontology,
    provider: declared.provider ?? "grammar",
    tier: declared.tier,
    effect: declared.effect,
    sensitive: declared.sensitive ?? false,
    timeout_ms: declared.timeoutMs,
  };
}

const STARTERS_ADDED = "starter_rows_added";

/** What a feature stores in a new or upgraded database, beside its capabilities' rows. */
export interface Shipped {
  /** Rows of the server's own that are not functions. */
  otherRows?: RowDraft[];
  /** Ordinary rows, added once, so one that the owner deletes stays deleted. */
  starterRows?: RowDraft[];
  /** Adds whatever else comes with new rows, and gives its hashes for the same entry. */
  addWithRows?(transaction: Transaction): Promise<JsonObject>;
}

/** The rows that have these keys. Most are the server's functions, which an index finds for the fewest rows read. */
export async function readShipped(directory: Directory, keys: string[]): Promise<DirectoryRecord[]> {
  const functions = await directory.store.db
    .selectFrom("directory")
    .selectAll()
    .where("type", "=", "fn")
    .where("author", "=", SERVER)
    .execute();
  const found = new Set(functions.map(({ key }) => key));
  return [...functions, ...(await directory.records(keys.filter((key) => !found.has(key))))];
}

/** A release can reserve a key that a user's row already has. Flows, scopes and programs name that row, so it stays. */
export function withoutTakenKeys(
  directory: Directory,
  declared: Capability[],
  stored: DirectoryRecord[],
): Capability[] {
  const users = new Set(stored.filter(({ author }) => author !== SERVER).map(({ key }) => key));
  for (const { key } of declared) if (users.has(key)) directory.takenKeys.add(key);
  return declared.filter(({ key }) => !directory.takenKeys.has(key));
}

/** Stores the server's own rows as they are declared now, keeping the owner's tier, enabled and machine. */
export async function shipRows(
  directory: Directory,
  ledger: Ledger,
  features: Shipped[],
  stored: DirectoryRecord[],
): Promise<void> {
  const { store, functions } = directory;
  const drafts = [
    ...[...functions.values()].map(rowOf),
    ...features.flatMap(({ otherRows = [] }) => otherRows),
  ];
  const outdated = (records: DirectoryRecord[]): { row: Row; expected: string }[] =>
    drafts.flatMap((draft) => {
      const current = records.find((record) => record.key === draft.key);
      if (current && current.author !== SERVER) {
        throw new GrammarError(
          "exists",
          `A row already has the capability's key ${draft.key}.`,
          "Rename one of the two.",
        );
      }
      const kept = current && {
        tier: current.tier,
        enabled: current.enabled === 1 || ALWAYS_ENABLED.has(draft.key),
        machine: current.machine,
      };
      const row = new Row(
        withDefaults({ ...draft, ...kept }, draft.input_schema ?? derivedSchema(draft.content), functions),
        SERVER,
      );
      return row.hash === current?.hash ? [] : { row, expected: current?.hash ?? NEW };
    });
  const keys = drafts.map(({ key }) => key);
  if (outdated(stored).length === 0 && (await readSetting(store.db, STARTERS_ADDED))) return;

  await store.transaction(async (transaction) => {
    const writer = await DirectoryWriter.begin(directory, transaction);
    const changes = outdated(await directory.records(keys, transaction.db));
    if (await setOnce(transaction.db, STARTERS_ADDED, "yes")) {
      for (const starter of features.flatMap(({ starterRows = [] }) => starterRows)) {
        changes.push({
          row: new Row(withDefaults(starter, derivedSchema(starter.content), functions), OWNER_ACTOR),
          expected: NEW,
        });
      }
    }
    for (const { row, expected } of changes) await writer.put(row, expected);
    const details = Object.fromEntries(changes.map(({ row }) => [row.definition.key, row.hash]));
    for (const { addWithRows } of features) Object.assign(details, await addWithRows?.(transaction));
    if (Object.keys(details).length > 0) await ledger.noteIn(transaction, [{ action: "ship_rows", details }]);
  });
}

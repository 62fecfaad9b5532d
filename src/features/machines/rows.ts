import { z } from "zod";
import { newSecret } from "../../kernel/authority/tokens.js";
import type { Caller } from "../../kernel/caller.js";
import { Change, capability } from "../../kernel/capability.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { newId, sha256 } from "../../kernel/hash.js";
import type { MachineState } from "../../kernel/machines/machines.js";
import { untilDirectoryChanges } from "../../kernel/rows/change-feed.js";
import { machineName } from "../../kernel/rows/draft.js";
import type { Database } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { now } from "../../util/time.js";

const MACHINES = { ontology: "machines", tier: "deep", sensitive: true } as const;
const name = machineName.describe("the machine's name, which rows and tasks use");

export type MachineView = MachineState & { rows: string[] };

export function machineCapabilities({ store, directory, machines }: Services) {
  const readPlaced = untilDirectoryChanges(store.db, placedRows);

  async function list(caller: Caller): Promise<MachineView[]> {
    const placed = await readPlaced();
    const visible = new Set((await directory.visibleTo(caller)).map(({ key }) => key));
    return (await machines.list()).map((state) => ({
      ...state,
      rows: placed.flatMap(({ key, machine }) => (machine === state.name && visible.has(key) ? key : [])),
    }));
  }

  return [
    /**
     * @reference row MACHINE_ADD
     * Gives `id`, `name` and `token`. To replace a token, remove the machine and add it again: its rows go on naming
     * it.
     */
    capability({
      ...MACHINES,
      key: "MACHINE_ADD",
      what: "Add a machine, and give the token with which it joins.",
      whenToUse:
        "the owner wants commands or MCP servers to run on another computer. The token is shown once.",
      args: { name },
      example: "laptop",
      tests: ["the machine's id and its token.", "expect token != null"],
      effect: "write",
      routes: ["POST /api/machines"],
      access: "owner",
      secret: ["token"],
      run: ({ name }) =>
        new Change(async ({ db }) => {
          const [id, token] = [newId("mach"), newSecret()];
          const added = await db
            .insertInto("machines")
            .values({ id, name, hash: sha256(token), created_at: now() })
            .onConflict((conflict) => conflict.doNothing())
            .returning("id")
            .executeTakeFirst();
          if (added) return { id, name, token };
          throw new GrammarError(
            "exists",
            `There is already a machine ${name}.`,
            "Choose another name. For a new token, remove it and add it again: its rows keep naming it.",
          );
        }),
    }),
    /**
     * @reference row MACHINE_LIST
     * Gives `machines`, each with `connected`, `seen_at`, `platform`, `allow_exec`, `workspace`, `sandbox` and `rows`.
     */
    capability({
      ...MACHINES,
      key: "MACHINE_LIST",
      what: "List the machines: whether each is connected, what it allows, and the rows that name it.",
      whenToUse: "a call says that its machine is not connected, or you need a machine's name.",
      args: {},
      example: "",
      tests: ["the machines.", "expect type(machines) == 'array'"],
      effect: "read",
      routes: ["GET /api/machines"],
      run: async (_, { caller }) => ({ machines: await list(caller) }),
    }),
    /**
     * @reference row MACHINE_REMOVE
     * Gives the `rows` that still name it. A wrong `expected_id` is `STALE`.
     */
    capability({
      ...MACHINES,
      key: "MACHINE_REMOVE",
      what: "Remove a machine: its link is cut, and its token stops working.",
      whenToUse: "a computer should no longer run anything, or its token has leaked.",
      args: {
        name: z.string().trim().toLowerCase().describe("the machine's name"),
        expected_id: z
          .string()
          .optional()
          .describe("the id that you last read; a later machine of that name is kept"),
      },
      example: "laptop",
      tests: ["the name, and the rows that still name it.", "expect removed"],
      effect: "destructive",
      routes: ["DELETE /api/machines/:name"],
      access: "owner",
      run: ({ name, expected_id }) =>
        new Change(async ({ db, afterCommit }) => {
          const record = await db
            .deleteFrom("machines")
            .where("name", "=", name)
            .returningAll()
            .executeTakeFirst();
          if (!record)
            throw new GrammarError(
              "not_found",
              `There is no machine ${quoted(name)}.`,
              "See the names with `grammar machine list`.",
            );
          if (expected_id !== undefined && expected_id !== record.id)
            throw new GrammarError(
              "STALE",
              `The machine ${name} was removed since you read it, and another has its name now.`,
              "Look at the machines again.",
            );
          afterCommit(() => machines.dismiss(record));
          const rows = (await placedRows(db)).flatMap(({ key, machine }) => (machine === name ? key : []));
          return { name, removed: true, rows };
        }),
    }),
  ];
}

const placedRows = (db: Database) =>
  db
    .selectFrom("directory")
    .select(["key", "machine"])
    // Only these can have one, and an index finds them.
    .where("type", "in", ["fn", "mcp"])
    .where("machine", "is not", null)
    .orderBy("key")
    .execute();

import { z } from "zod";
import { jsonObject } from "../../../kernel/arguments.js";
import { Change, capability } from "../../../kernel/capability.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { isJsonObject, objectOr } from "../../../kernel/json.js";
import { DRAFT_FIELDS, rowKey } from "../../../kernel/rows/draft.js";
import { parseMcpServer } from "../../../kernel/syntax/mcp-server.js";
import { upstreamId } from "../../../runners/mcp/upstream.js";
import type { SyncServices } from "../mcp/background-sync.js";
import { LISTING_ARGS, upstreamLister } from "../mcp/listing.js";
import { listingOf } from "../mcp/offers.js";
import { planAccept, planSync, type SyncReport } from "../mcp/plan.js";
import {
  confinedAgain,
  findUpstream,
  heldIn,
  requireUpstream,
  type StoredUpstream,
  sourceOf,
  targetOf,
  type Upstream,
} from "../mcp/upstream.js";
import { dry_run, MANAGING } from "./managing.js";
import { REMOVAL_ARGS, removeSource } from "./removal.js";

const SYNCING = { ...MANAGING, effect: "destructive", reachesOutside: true, timeoutMs: 300_000 } as const;
const REPORT = "the keys added, changed, unchanged, removed, kept and skipped, and the changes held.";
const upstreamName = DRAFT_FIELDS.provider
  .unwrap()
  .describe("the server's name, which is its rows' provider");
const pin = z.boolean().optional().describe("hold the server's later changes for approval");

/** Where a server runs once a call has named this machine. One that names none leaves it where it was. */
function machineFor(
  { server, auth, machine }: Pick<Upstream, "server" | "auth" | "machine">,
  named: string | null | undefined,
): string | undefined {
  if ("process" in parseMcpServer(server, auth)) return (named === undefined ? machine : named) || undefined;
  if (!named) return undefined;
  throw new GrammarError("invalid_row", "A server with a url runs on no machine.", "Leave machine out.", {
    field: "machine",
  });
}

/** The server once it is taken out of the sandbox, or put back in the one that it had. */
function withConfinement(upstream: Upstream, confined: boolean | undefined): Upstream {
  if (confined === undefined) return upstream;
  const { server, auth, narrowed } = upstream;
  if (!("process" in parseMcpServer(server, auth)))
    throw new GrammarError(
      "invalid_row",
      "A server with a url has no process to confine.",
      "Sync it as it is.",
    );
  if (confined) return { ...upstream, server: confinedAgain(server, narrowed), narrowed: undefined };
  const { sandbox, ...others } = objectOr(server);
  if (sandbox === false) return upstream;
  return {
    ...upstream,
    server: { ...others, sandbox: false },
    narrowed: isJsonObject(sandbox) ? sandbox : undefined,
  };
}

export function upstreamCapabilities(services: SyncServices) {
  const { directory, upstreams, background } = services;
  const list = upstreamLister(services);
  const { db } = directory.store;

  /** Asks the server for its tools, and plans the changes to its rows. */
  async function refresh(
    upstream: Upstream,
    options: { earlier?: StoredUpstream; overwrite?: boolean; confined?: boolean; dry_run: boolean },
    { caller, signal }: CallContext,
  ): Promise<SyncReport | Change<SyncReport>> {
    try {
      const tools = listingOf(await upstreams.offerings(targetOf(upstream), caller, signal));
      const plan = await planSync({ ...options, directory, caller }, upstream, tools);
      if (options.dry_run) return plan.report;
      background.failures.delete(upstream.name);
      return new Change(plan.apply);
    } catch (error) {
      if (!(error instanceof GrammarError)) throw error;
      if (options.earlier && !options.dry_run) background.noteFailure(upstream.name, error);
      throw error.withDetails({
        last_output: upstreams.health(targetOf(upstream)).last_output,
        ...error.details,
      });
    }
  }

  return [
    /**
     * @reference row DIR_IMPORT_MCP
     * Importing a name again keeps the options that you leave out. Another `server` or `auth` needs `overwrite`, which
     * also discards your edits. To take one server out of the [sandbox](formats.md#sandbox) and keep them, run
     * `grammar sync NAME --unconfined`.
     */
    capability({
      ...SYNCING,
      key: "DIR_IMPORT_MCP",
      definesRows: true,
      what: "Import an MCP server: one row for each of its tools.",
      whenToUse:
        "the owner adds an upstream MCP server. For a name that is known, what is left out stays as it was.",
      args: {
        name: upstreamName,
        server: jsonObject.describe("how to reach it: command, args and env, or url and headers"),
        auth: DRAFT_FIELDS.auth,
        pin,
        tier: DRAFT_FIELDS.tier,
        ontology: DRAFT_FIELDS.ontology,
        timeout_ms: DRAFT_FIELDS.timeout_ms,
        include_tools: z
          .array(z.string())
          .nullish()
          .describe("import only the tools with these names, or with null all"),
        exclude_tools: z.array(z.string()).optional().describe("leave out the tools with these names"),
        overwrite: z
          .boolean()
          .default(false)
          .describe("replace another server of this name, and edits made here"),
        dry_run,
        machine: DRAFT_FIELDS.machine,
      },
      example: 'notes|{"url":"https://mcp.example.com/mcp"}',
      tests: [REPORT, "expect type(added) == 'array'"],
      routes: ["POST /api/directory/upstreams"],
      largeBody: true,
      access: "owner",
      async run({ overwrite, dry_run, auth: written, machine: named, ...given }, context) {
        const auth = written?.trim() || null;
        const earlier = await findUpstream(db, given.name);
        const machine = machineFor({ server: given.server, auth, machine: earlier?.upstream.machine }, named);
        const upstream: Upstream = { pin: false, entries: [], ...earlier?.upstream, ...given, auth, machine };
        if (earlier && !overwrite && upstreamId({ ...earlier.upstream, machine }) !== upstreamId(upstream)) {
          throw new GrammarError(
            "exists",
            `Another server already has the name ${quoted(given.name)}.`,
            "Give this one another name, or import it with overwrite.",
            { argument: "name" },
          );
        }
        if (overwrite) upstream.narrowed = undefined;
        return refresh(upstream, { earlier, overwrite, dry_run }, context);
      },
    }),
    capability({
      ...SYNCING,
      key: "DIR_SYNC",
      what: "List an imported MCP server's tools again, and refresh its rows.",
      whenToUse:
        "a server may have changed its tools without saying so, or is to be pinned, unpinned or moved.",
      args: {
        name: upstreamName,
        pin,
        dry_run,
        machine: DRAFT_FIELDS.machine,
        expected_hash: z
          .string()
          .optional()
          .describe("its hash in DIR_UPSTREAMS; nothing is done if that has moved"),
        confined: z
          .boolean()
          .optional()
          .describe("false runs it outside the sandbox from now on; true undoes that"),
      },
      example: "notes||true",
      tests: [REPORT, "expect type(differences) == 'array'"],
      routes: ["POST /api/directory/upstreams/:name/sync"],
      access: "owner",
      async run({ name, pin, dry_run, machine, expected_hash, confined }, context) {
        if (confined === false && dry_run)
          throw new GrammarError(
            "bad_arguments",
            "A dry run starts the server, so it cannot be taken out of the sandbox for one.",
            "Leave out dry_run, or confined.",
          );
        const earlier = await requireUpstream(db, name);
        if (expected_hash !== undefined && expected_hash !== earlier.hash)
          throw new GrammarError(
            "STALE",
            `${name} has changed since you saw it.`,
            "Look at it again with DIR_UPSTREAMS.",
          );
        return refresh(
          {
            ...withConfinement(earlier.upstream, confined),
            pin: pin ?? earlier.upstream.pin,
            machine: machineFor(earlier.upstream, machine),
          },
          { earlier, confined, dry_run },
          context,
        );
      },
    }),
    capability({
      ...MANAGING,
      key: "DIR_SYNC_ACCEPT",
      what: "Approve the changes that are held for an MCP server.",
      whenToUse: "the owner has read the held changes in DIR_UPSTREAMS or DIR_SYNC, and wants them applied.",
      args: {
        name: upstreamName,
        expected_hash: z
          .string()
          .trim()
          .toLowerCase()
          .describe("the held_hash that came with the changes you read"),
        keys: z.array(rowKey).min(1).optional().describe("only these rows' changes"),
        dry_run,
      },
      example: "notes|9f86d081884c7d659a2feaa0c55ad015",
      tests: [REPORT, "expect type(held) == 'array'"],
      effect: "destructive",
      timeoutMs: 120_000,
      routes: ["POST /api/directory/upstreams/:name/accept"],
      access: "owner",
      async run({ name, expected_hash, keys, dry_run }, { caller }) {
        const earlier = await requireUpstream(db, name);
        const { held, held_hash } = heldIn(earlier.upstream);
        const review = "See what is held now with `grammar sync`.";
        if (held_hash !== expected_hash)
          throw new GrammarError(
            "STALE",
            `What is held for ${name} is not what you read. Nothing was applied.`,
            review,
          );
        const unheld = keys?.find((key) => !held.some((change) => change.key === key));
        if (unheld !== undefined)
          throw new GrammarError("not_found", `No change to ${quoted(unheld)} is held.`, review);
        const accepted = held.filter(({ key }) => keys?.includes(key) ?? true);
        const plan = await planAccept({ directory, caller, earlier }, earlier.upstream, accepted);
        return dry_run ? plan.report : new Change(plan.apply);
      },
    }),
    capability({
      ...MANAGING,
      key: "DIR_UPSTREAMS",
      what: "List the upstream MCP servers, with their health and held changes.",
      whenToUse: "an mcp row fails and the owner wants to know why. It contacts no server.",
      args: LISTING_ARGS,
      example: "",
      tests: ["the imported servers, and those of hand-written rows.", "expect type(upstreams) == 'array'"],
      effect: "read",
      routes: ["GET /api/directory/upstreams"],
      access: "owner",
      run: (wanted) => list(wanted),
    }),
    capability({
      ...MANAGING,
      key: "DIR_UPSTREAM_DELETE",
      what: "Remove an imported MCP server, with all of its rows.",
      whenToUse: "the owner no longer wants a server. Rows that were edited here go too.",
      args: { name: upstreamName, ...REMOVAL_ARGS },
      example: "notes",
      tests: ["the keys removed.", "expect type(removed) == 'array'"],
      effect: "destructive",
      routes: ["DELETE /api/directory/upstreams/:name"],
      timeoutMs: 120_000,
      access: "owner",
      run: ({ name, ...options }, { caller }) =>
        removeSource(directory, caller, options, {
          async find() {
            const { entries } = (await requireUpstream(db, name)).upstream;
            const tools = new Map(entries.map((entry) => [entry.key, entry.name]));
            const rows = await db
              .selectFrom("directory")
              .select(["key", "target"])
              .where("type", "=", "mcp")
              .execute();
            // A key may since have gone to a row of another kind.
            const keys = rows.filter(({ key, target }) => tools.get(key) === target).map(({ key }) => key);
            return { keys, facts: { name } };
          },
          async forget({ db, afterCommit }) {
            await db.deleteFrom("imported_rows").where("source", "=", sourceOf(name)).execute();
            await db.deleteFrom("upstreams").where("name", "=", name).execute();
            afterCommit(() => background.failures.delete(name));
          },
        }),
    }),
  ];
}

import { delimiter } from "node:path";
import { z } from "zod";
import { listen } from "../hosts/node/listen.js";
import { openServer } from "../hosts/node/open.js";
import { type GivenFlags, resolveSettings, SETTING_FLAGS } from "../hosts/node/settings.js";
import { type Call, errorOf } from "../kernel/answer.js";
import { parseArguments } from "../kernel/arguments.js";
import { type Capability, capability } from "../kernel/capability.js";
import type { CallContext } from "../kernel/context.js";
import { GrammarError, quoted } from "../kernel/errors.js";
import { type Json, type JsonObject, parseStored, stringifyJson } from "../kernel/json.js";
import { EFFECTS, isReservedKey, KEY_PATTERN, MAX_TIMEOUT_MS } from "../kernel/row.js";
import { axis } from "../kernel/rows/draft.js";
import type { Arguments, FunctionRow, Handler, RowContext, Server, ServerOptions } from "./types.js";

const FLAG_BY_OPTION = new Map(
  SETTING_FLAGS.map(({ flag }) => [flag.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase()), flag]),
);

/**
 * @reference format Library
 * The package exports `createServer`, which runs the whole server inside your program with rows of your own, and
 * `createClient`, which calls any server from Node. [The types](../../src/library/types.ts) list every option and
 * field, and [shop.js](../../examples/library/shop.js) is a longer example. Arguments are declared with `zod` 4.
 *
 * ```js
 * import { createClient, createServer } from "build-grammar";
 * import { z } from "zod";
 *
 * const server = await createServer({
 *   data: "./data",
 *   port: 0,
 *   rows: {
 *     GREET: {
 *       what: "Greet someone by name.",
 *       whenToUse: "someone arrives.",
 *       args: { name: z.string().describe("who it is") },
 *       example: "world",
 *       effect: "read",
 *       run: ({ name }) => `Hello, ${name}.`,
 *     },
 *   },
 * });
 * const client = createClient({ url: server.url, ownerKey: server.ownerKey });
 * console.log((await client.call("GREET", { name: "world" })).result);
 * await server.close();
 * ```
 *
 * | Part | Behaviour |
 * |---|---|
 * | `createServer(options)` | Takes the flags of `grammar serve` in camel case, and `ownerKey`, `vaultKey` and `oldVaultKey`. It reads no `GRAMMAR_` variable, and handles no signal |
 * | `listen: false` | Gives `fetch(request, bindings)` in place of `url`, which `createClient` accepts too. It answers to loopback names, `publicUrl` and `allowHost`, and reading the directory needs a key unless you set `publicDirectory`. Without the bindings of `@hono/node-server`, all callers count as one address |
 * | `run(args, context)` | `context` has `actor`, `receipt`, `signal`, `call(key, args)` with the caller's authority, and `refusal(message, fix)` to throw. An error from `call` passes on. Any other is logged, and the caller gets `internal` |
 * | `client.call(key, args, options)` | Takes `select`, `idempotencyKey` and `signal`. It never retries, and rejects with a `CallError` (`code`, `message`, `fix`, `details`), also for `approval_required`. The server's own rows are typed, as `ServerRows`. An integer past 2^53 is a `bigint` |
 * | `client.update(path, change, options)` | Reads an object and writes back `change(content)`, starting again if another writer came first, up to `attempts` (20) times. A token needs `OBJECT_READ` and `OBJECT_MUTATE` |
 *
 * Your rows are refreshed at each start, keeping the owner's `tier` and `enabled`. One that you no longer declare
 * answers `unavailable`, so give every node the same rows. A key that is reserved or already taken stops the start.
 */
export async function embedServer(options: ServerOptions & { listen?: boolean }): Promise<Server | Handler> {
  const { rows = {}, listen: listens = true, ownerKey, vaultKey, oldVaultKey, ...others } = options;
  const settings = resolveSettings(flagsOf(others), {
    TERMINAL_KEY: ownerKey,
    GRAMMAR_VAULT_KEY: vaultKey,
    GRAMMAR_OLD_VAULT_KEY: oldVaultKey,
  });
  const capabilities = Object.entries(rows).map(([key, row]) => capabilityOf(key, row));
  if (listens) {
    const { url, ownerKey, close } = await listen({ ...settings, isEmbedded: true }, capabilities);
    return { url, ownerKey, close: () => close() };
  }
  const server = await openServer({ ...settings, hasNoListener: true }, capabilities);
  let closing: Promise<void> | undefined;
  return {
    fetch: async (request, bindings) => server.fetch(request, bindings),
    ownerKey: server.ownerKey,
    close: () => (closing ??= server.close()),
  };
}

/** Options are spelled as flags, so that one set of rules checks both. */
function flagsOf(options: object): GivenFlags {
  const given = Object.entries(options).filter(([, value]) => value !== undefined && value !== null);
  return Object.fromEntries(
    given.map(([name, value]) => {
      const flag = FLAG_BY_OPTION.get(name);
      if (flag === "sandbox-allow") return [flag, [value].flat().join(delimiter)];
      if (flag) return [flag, spelled(value)];
      throw new GrammarError(
        "invalid",
        `createServer has no option ${quoted(name)}.`,
        `Use rows, listen, ownerKey, vaultKey, oldVaultKey, ${[...FLAG_BY_OPTION.keys()].join(", ")}.`,
      );
    }),
  );
}

function spelled(value: string | number | boolean | object): string {
  if (typeof value !== "object" || Array.isArray(value) || value instanceof URL) return String(value);
  return String(Object.entries(value).map((pair) => pair.join("=")));
}

const sentence = z.string().trim().min(1);

const declaration = z.strictObject({
  what: sentence,
  whenToUse: sentence,
  args: z.record(z.string(), z.instanceof(z.ZodType, { error: "expected a schema of Zod 4" })),
  example: z.string(),
  effect: z.enum(EFFECTS),
  tests: z.array(sentence).default(["a result."]),
  ontology: axis.default("general"),
  provider: axis.default("local"),
  sensitive: z.boolean().optional(),
  timeoutMs: z.int().min(1).max(MAX_TIMEOUT_MS).optional(),
  run: z.custom((value) => typeof value === "function", "expected a function"),
});

/** What the answer and the receipt will both hold: a Date as its text, and nothing as null. */
const asJson = <Value = Json>(value: unknown): Value => parseStored<Value>(stringifyJson(value));

function capabilityOf(key: string, row: FunctionRow): Capability {
  // The targets `exec` and `script` mean something else, so no function can have those names.
  if (!KEY_PATTERN.test(key) || isReservedKey(key) || ["EXEC", "SCRIPT"].includes(key)) {
    throw new GrammarError(
      "invalid_row",
      `${quoted(key)} ${KEY_PATTERN.test(key) ? "is reserved for the server's own rows" : "is not a key"}.`,
      "Choose a key such as SHOP_PRICE: up to 64 capitals, digits and underscores.",
    );
  }
  const given = { ...row } as unknown as JsonObject;
  return capability({
    ...parseArguments(declaration, given, "invalid_row", `${key}: `),
    key,
    // No transaction can undo what the function does, so it is recorded before it starts.
    reachesOutside: true,
    run: async (args, context) => asJson(await row.run(args, rowContext(context))),
  });
}

const rowContext = (context: CallContext): RowContext => ({
  actor: context.caller.actor,
  receipt: context.receipt,
  signal: context.signal,
  async call<Result>(key: string, args: Arguments = {}) {
    const answer = await context.call(asJson<Call>({ key, args }));
    if (answer.ok) return answer.result as Result;
    // If this goes uncaught, the function has run, whether or not the inner call did.
    throw errorOf({ ...answer, ran: true });
  },
  refusal: (message, fix) => new GrammarError("invalid", message, fix),
});

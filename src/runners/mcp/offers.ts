import { outOfScope } from "../../kernel/caller.js";
import type { CallContext } from "../../kernel/context.js";
import { badArgument } from "../../kernel/dispatch/bind.js";
import { GrammarError } from "../../kernel/errors.js";
import { type JsonObject, objectOr } from "../../kernel/json.js";
import type { RowFacts } from "../../kernel/row.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { sleep } from "../../util/time.js";
import { withBytesRedacted } from "./files.js";
import type { Asking, Session } from "./session.js";

/** A watch ends by itself, so that whoever keeps one up is admitted afresh from time to time. */
const WATCH_MS = 240_000;
const NO_SUCH_METHOD = -32_601;

type Work = (session: Session, asking: Asking, context: CallContext, secrets: Secrets) => Promise<JsonObject>;

/** What a call of a server's row of resources asks of it. */
export function resourcesWork(
  row: RowFacts,
  { uri, action = uri ? "read" : "list", ...more }: JsonObject,
): Work {
  if (action === "list" || action === "templates")
    return listing(action === "list" ? "resources" : "resourceTemplates");
  if (typeof uri !== "string") throw badArgument("uri", "is missing");
  if (action === "complete") return completing({ type: "ref/resource", uri }, more);
  if (action === "watch") return watching(row, uri);
  return async (session, asking, _context, secrets) => {
    const { contents } = await session.fetch("resources/read", { uri }, asking);
    return { contents: (contents as JsonObject[]).map((item) => withBytesRedacted(item, secrets)) };
  };
}

/** The same for its row of prompts. */
export function promptsWork({ name, action = name ? "get" : "list", ...more }: JsonObject): Work {
  if (action === "list") return listing("prompts");
  if (typeof name !== "string") throw badArgument("name", "is missing");
  if (action === "complete") return completing({ type: "ref/prompt", name }, more);
  return async (session, asking, _context, secrets) => {
    const params = { name, ...(more.arguments && { arguments: more.arguments }) };
    const { description, messages } = await session.fetch("prompts/get", params, asking);
    return {
      description,
      messages: (messages as JsonObject[]).map(({ role, content }) => ({
        role,
        content: withBytesRedacted(objectOr(content), secrets),
      })),
    };
  };
}

/** Many servers that have resources have no handler for templates, or for completions. */
const orIfUnknown =
  <Result>(result: Result) =>
  (error: unknown): Result => {
    const body = objectOr(error instanceof GrammarError ? error.details.body : undefined);
    if ((body.code ?? objectOr(body.error).code) === NO_SUCH_METHOD) return result;
    throw error;
  };

const listing =
  (list: "resources" | "resourceTemplates" | "prompts"): Work =>
  async (session, { signal }) => ({ [list]: await session.list(list, signal).catch(orIfUnknown([])) });

function completing(ref: JsonObject, { argument, value = "", arguments: given }: JsonObject): Work {
  if (typeof argument !== "string") throw badArgument("argument", "is missing");
  const params = {
    ref,
    argument: { name: argument, value },
    ...(given && { context: { arguments: given } }),
  };
  return async (session, { signal }) => {
    const answer = await session.complete(params, signal).catch(orIfUnknown(undefined));
    return { completion: answer?.completion ?? { values: [] } };
  };
}

/** Reports progress 0 once it has subscribed, and then counts the changes. `updates` is null if the server tells of none. */
const watching =
  (row: RowFacts, uri: string): Work =>
  async (session, { signal }, context) => {
    let updates = 0;
    const refused = new AbortController();
    const report = (): void =>
      void confirmReach(context, row).then(
        () => context.progress({ progress: ++updates }),
        (error: unknown) => refused.abort(error),
      );
    const watch = await session.watch(uri, report, signal);
    if (!watch) return { updates: null };
    try {
      if (updates === 0) context.progress({ progress: 0 });
      await sleep(WATCH_MS, AbortSignal.any([signal, session.ended, refused.signal]));
      return { updates };
    } finally {
      watch.stop();
    }
  };

/** A watch lasts minutes, in which its token may be revoked or narrowed. */
async function confirmReach(context: CallContext, row: RowFacts): Promise<void> {
  const { caller, lender = caller, approval, isVouchedFor } = context;
  await caller.confirm();
  if (lender !== caller) await lender.confirm();
  const mayCall = isVouchedFor || (approval ? lender.mayCall(row) : lender.mayCallUnasked(row));
  if (!mayCall || caller.isDenied?.(row)) throw outOfScope(row.key);
}

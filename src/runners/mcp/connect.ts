import type { GrammarError } from "../../kernel/errors.js";
import { timerMs } from "../../kernel/limits.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import type { ConnectionParts, Dialect } from "./connection.js";
import { didNotStart, WrongDialect } from "./failures.js";
import type { Health } from "./pool.js";
import { Session } from "./session.js";
import type { Upstream } from "./upstream.js";

/** The older opening goes first: most servers speak it, and some exit on a first request that they do not know. */
function dialectsOf({ server, target }: Upstream, known: Dialect | undefined): Dialect[] {
  const possible: Dialect[] =
    "process" in server || server.transport === "http"
      ? ["old", "new"]
      : server.transport === "sse"
        ? ["sse"]
        : ["old", "new", "sse"];
  const likely =
    known ?? (/\/sse\/?(?:\?|$)/.test(String((target.server as { url?: string }).url)) ? "sse" : "old");
  return [
    ...possible.filter((dialect) => dialect === likely),
    ...possible.filter((dialect) => dialect !== likely),
  ];
}

/** Opens a session in whichever dialect the upstream speaks. A failure carries its `last_output`. */
export async function connect(
  parts: ConnectionParts,
  secrets: Secrets,
  health: Health,
  start: AbortController,
): Promise<Session> {
  const { upstream, limits } = parts;
  const seconds = upstream.server.startSeconds ?? limits.upstream_start_seconds;
  const timer = setTimeout(() => start.abort(didNotStart(upstream.name, seconds)), timerMs(seconds));
  let firstRefusal: GrammarError | undefined;
  try {
    for (const dialect of dialectsOf(upstream, health.dialect)) {
      start.signal.throwIfAborted();
      const session = new Session(parts, dialect, secrets);
      try {
        await session.open(start.signal);
        health.dialect = dialect;
        health.revision = session.revision;
        return session;
      } catch (error) {
        const cause = error instanceof WrongDialect ? error.refusal : (error as GrammarError);
        await session.close(cause);
        const failure = cause.withDetails({ last_output: session.errorOutput ?? undefined });
        if (!(error instanceof WrongDialect)) throw failure;
        firstRefusal ??= failure;
      }
    }
    throw firstRefusal;
  } finally {
    clearTimeout(timer);
  }
}

import type { Caller } from "../../kernel/caller.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import type { Executors } from "../../kernel/host/executor.js";
import type { Host } from "../../kernel/host/host.js";
import type { Limits } from "../../kernel/limits.js";
import { parseMcpServer } from "../../kernel/syntax/mcp-server.js";
import type { Keyring } from "../../kernel/vault/keyring.js";
import { Secrets } from "../../kernel/vault/secrets.js";
import { now, sleep, untilAborted } from "../../util/time.js";
import { backingOff, requestErrorIn, SessionLost, upstreamFailed } from "./failures.js";
import { Health, Pool, type PoolEntry } from "./pool.js";
import type { Offerings, Session } from "./session.js";
import type { ChangedList, UpstreamHealth, UpstreamTarget } from "./upstream.js";
import { Upstream, upstreamId } from "./upstream.js";

/** A call waits out a back-off this short, and is refused during a longer one. */
const LONGEST_WAIT_MS = 2000;
/** After so many in a row, a session is taken to be stuck. */
const MOST_TIMEOUTS = 3;
/** An import lists an upstream's tools before any row names it. */
const UNNAMED_GRACE_MS = 2000;

interface UpstreamParts {
  host: Host;
  executors: Executors;
  keyring: Keyring;
  limits: Limits;
  version: string;
  /** The ids of the upstreams that enabled rows name. */
  named(): Promise<Set<string>>;
}

/** The owner's `sync` tries an upstream afresh. One in the `background` neither cuts a back-off short nor ends it. */
type Purpose = "call" | "sync" | "background";

type ListListener = (target: UpstreamTarget, list: ChangedList) => void;

interface UpstreamRequest {
  upstream: Upstream;
  caller: Caller;
  secrets: Secrets;
  signal: AbortSignal;
}

/** The upstream MCP servers that this node is connected to: started on first use, shared, and ended when idle. */
export class Upstreams {
  private readonly pool: Pool;
  private readonly healths = new Map<string, Health>();
  private readonly listeners: ListListener[] = [];
  private isClosed = false;

  constructor(private readonly parts: UpstreamParts) {
    this.pool = new Pool(parts.limits.upstream_sessions);
  }

  call<T>(request: UpstreamRequest, work: (session: Session) => Promise<T>): Promise<T> {
    return this.use(request, "call", work);
  }

  async offerings(
    target: UpstreamTarget,
    caller: Caller,
    signal: AbortSignal,
    purpose: Exclude<Purpose, "call"> = "sync",
  ): Promise<Offerings> {
    const upstream = new Upstream(target, parseMcpServer(target.server, target.auth));
    const { secretNames, origin } = upstream;
    const secrets =
      secretNames.length > 0
        ? await this.parts.keyring.open(secretNames, origin?.host, caller)
        : Secrets.NONE;
    try {
      if (origin) secrets.requireAllowedAt(origin);
      const list = await this.use({ upstream, caller, secrets, signal }, purpose, (session) =>
        session.offerings(signal),
      );
      return secrets.redact(list) as Offerings;
    } catch (error) {
      throw secrets.redactError(error);
    }
  }

  get sessionCount(): number {
    return this.pool.entries.length;
  }

  health(target: UpstreamTarget): UpstreamHealth {
    const id = upstreamId(target);
    return (this.healths.get(id) ?? new Health(false)).report(
      this.pool.entries.filter(({ upstream }) => upstream.id === id),
    );
  }

  /** Told when an upstream sends a change notice, and when a call has opened a new session with one. */
  onMayHaveChanged(listener: ListListener): void {
    this.listeners.push(listener);
  }

  /** Ends the sessions that have been idle too long, and those of upstreams that no row names any more. */
  async tidy(): Promise<void> {
    if (this.pool.entries.length === 0) return;
    const named = await this.parts.named();
    for (const entry of this.pool.entries) {
      const { id, server } = entry.upstream;
      const idleMs = (server.idleSeconds ?? this.parts.limits.upstream_idle_seconds) * 1000;
      const allowedMs = named.has(id) ? idleMs : Math.min(idleMs, UNNAMED_GRACE_MS);
      if (entry.calls === 0 && performance.now() - entry.lastUsed > allowedMs) this.pool.retire(entry);
    }
  }

  close(): Promise<void> {
    this.isClosed = true;
    return this.pool.closeAll();
  }

  private async use<T>(
    request: UpstreamRequest,
    purpose: Purpose,
    work: (session: Session) => Promise<T>,
    isRetry = false,
  ): Promise<T> {
    const { upstream, caller, secrets, signal } = request;
    const key = upstream.sessionKey(caller.actor, secrets);
    const health = this.healthOf(upstream);
    const waitMs = purpose !== "sync" && !this.pool.has(key) ? health.waitMs(key) : 0;
    if (waitMs > LONGEST_WAIT_MS) throw backingOff(upstream.name, health.lastError ?? "", waitMs);
    if (waitMs > 0) await untilAborted(sleep(waitMs), signal);
    const entry = await this.pool.acquire(key, upstream, signal, (fresh) =>
      this.open(fresh, request, purpose === "call"),
    );
    try {
      const session = entry.session ?? (await untilAborted(entry.opening, signal));
      session.secrets = secrets;
      const result = await work(session);
      health.answeredAt = now();
      // A server whose calls all crash or hang can still list its tools.
      if (purpose !== "background") {
        entry.timeouts = 0;
        health.succeeded(key);
      }
      return result;
    } catch (error) {
      const isStuck =
        error instanceof GrammarError && error.code === "timeout" && ++entry.timeouts >= MOST_TIMEOUTS;
      if (error instanceof SessionLost || isStuck) this.pool.retire(entry);
      if (!(error instanceof SessionLost) || isRetry)
        throw this.recordFailure(error instanceof SessionLost ? error.cause : error, entry, request);
    } finally {
      this.pool.release(entry);
    }
    return this.use(request, purpose, work, true);
  }

  private async open(
    entry: PoolEntry,
    { upstream, caller, secrets }: UpstreamRequest,
    isCall: boolean,
  ): Promise<Session> {
    const { connect } = await import("./connect.js");
    if (this.isClosed)
      throw upstreamFailed(upstream.name, "was not started, since this server is stopping", false);
    const health = this.healthOf(upstream);
    const onListChanged = (list: ChangedList): void => {
      if (!this.isClosed) for (const listener of this.listeners) listener(upstream.target, list);
    };
    const onEnded = (reason?: GrammarError): void => {
      if (reason) {
        health.failed(entry.key, reason, entry.session?.errorOutput ?? null);
        void this.pool.close(entry, reason);
      } else this.pool.retire(entry);
    };
    try {
      const session = await connect(
        { ...this.parts, upstream, actor: caller.actor, onListChanged, onEnded },
        secrets,
        health,
        entry.start,
      );
      if (isCall) onListChanged("tools");
      return session;
    } catch (error) {
      const redacted = secrets.redactError(error);
      const failure =
        redacted instanceof GrammarError
          ? redacted
          : upstreamFailed(upstream.name, `failed: ${messageOf(redacted)}`, false);
      if (!entry.closing)
        health.failed(entry.key, failure, (failure.details.last_output as string | undefined) ?? null);
      throw failure;
    }
  }

  /** Notes a failure of an open session. Error output can tell of other callers' work, so only the owner gets it. */
  private recordFailure(
    error: unknown,
    entry: PoolEntry,
    { upstream, caller, secrets }: UpstreamRequest,
  ): unknown {
    if (!(error instanceof GrammarError)) return error;
    const output = entry.session?.errorOutput ?? (error.details.last_output as string | undefined);
    // A tool's own refusal, or a cancellation, says nothing of the upstream's health.
    const { details } = error;
    const isUpstreams =
      error.code === "timeout" ||
      (error.code === "upstream_error" && (details.status || !details.body) && !requestErrorIn(details));
    if (isUpstreams && !entry.closing)
      this.healthOf(upstream).failed(entry.key, secrets.redactError(error) as GrammarError, output ?? null);
    return error.withDetails({
      last_output: caller.kind === "owner" && (entry.closing || !entry.isOpen) ? output : undefined,
    });
  }

  private healthOf({ id, origin }: Upstream): Health {
    const health = this.healths.get(id) ?? new Health(origin === undefined);
    this.healths.set(id, health);
    return health;
  }
}

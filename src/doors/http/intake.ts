import type { Context } from "hono";
import type { Authority, Identity } from "../../kernel/authority/authority.js";
import { unauthorized } from "../../kernel/authority/refusals.js";
import { shareOf, TokenCaller } from "../../kernel/authority/token-caller.js";
import { type Caller, jsonLimitsFor } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Json, JsonLimits } from "../../kernel/json.js";
import { type Limits, smallBodyBytes } from "../../kernel/limits.js";
import { servingTurns } from "../../util/fair-turns.js";
import { nextTurn } from "../../util/time.js";
import {
  credentialInBody,
  credentialOf,
  type Door,
  mayNameCallerInBody,
  withoutCredential,
} from "./credentials.js";
import { Overloaded, type RequestLoad, visitorAt } from "./load-limiter.js";
import { type BodyTerms, readJson } from "./request-body.js";

/**
 * @reference format Request admission
 * **Host and origin.** `Host` must be a loopback name, the public URL's host or one in `--allow-host`. Off loopback,
 * the computer's name and any IP address work too. An `Origin` must be the server's own. Anything else is `forbidden`,
 * which keeps web pages from reaching a local server. `/healthz` answers under any name.
 *
 * **Client addresses.** From a `--trust-proxy` address, `X-Forwarded-For` is read from the right, up to the first
 * untrusted address, or the last before a malformed entry. Any program at a trusted address can thus claim to be any
 * client. `X-Forwarded-Proto` and `X-Forwarded-Host` are not read. An IPv6 address counts as its /64, and rates go by
 * elapsed time.
 *
 * **Large bodies.** A body over `small_request_bytes` needs a good credential in a header. A token must have a use
 * left, be under its `rate` in both calls and large bodies, and not be an invitation. The route must take content:
 * dispatch, MCP, console forms, or writing rows, objects, articles, images, secrets, tokens, tasks or evidence.
 *
 * **[Overload](../operations.md#overload).** A body counts by its `Content-Length`, or else as it arrives, and against
 * its address until a credential is found. A call counts until it ends, and an answer until it is sent. Nested calls,
 * MCP notice streams and `/healthz` do not count. A full caller still gets reads under 64 KB. A full server drops a
 * reader, other than the owner, who pauses for two seconds. A stream that is 1 MB behind misses progress updates. The
 * owner has 16 requests and 1 MB extra. A lease's token shares the half of its task's creator, unless that is the
 * owner.
 *
 * **Turns.** A caller that has used 10 ms of the serving thread rests until nobody waits, or for four times as long as
 * it ran. A token and those minted from it are one caller, as are all who use the owner key.
 *
 * **Costly work.** A `select`, check, schema, tag search or redaction moves to a thread past 100,000 steps, and past
 * 30 million fails as `too_large` with the rule `too_complex`. Markdown is always parsed on a thread. The owner,
 * tokens, visitors and pages have separate threads. Such work, and an `emit`'s remaining tags, stop when the caller
 * hangs up, unless the request has an `Idempotency-Key`.
 */
export interface BodyTraits {
  /** It takes a body of up to `request_bytes`, from a caller whose credential is in a header. */
  largeBody?: boolean;
  /** It serves callers that have no credential. */
  isOpen?: boolean;
  /** Its body may be a URL-encoded form. */
  takesForm?: boolean;
}

interface IntakeParts {
  context: Context;
  address: string;
  load: RequestLoad;
  traits: BodyTraits;
  authority: Authority;
  limits: Limits;
}

/** Finds who one request comes from, and reads as much of its body as its headers entitle it to. */
export class Intake implements BodyTerms {
  private byHeaders: Identity;
  private hasCredential = true;
  private reading?: Promise<Json | undefined>;
  private uncountBody?: () => void;

  constructor(private readonly parts: IntakeParts) {
    this.byHeaders = { caller: parts.authority.anonymous };
  }

  async identify(door: Door): Promise<Identity> {
    const { context, address, authority, load } = this.parts;
    this.byHeaders = await this.identifyByHeaders(door);
    if (!mayNameCallerInBody(context, door)) return this.byHeaders;
    load.chargeTo(this.holderOf(this.byHeaders.caller));
    const body = await this.readWholeBody().catch((error: unknown) => {
      // The body may have held the credential, so a visitor is told why it went unread.
      const isVisitor = this.byHeaders.caller.kind === "anonymous" && !this.byHeaders.refusal;
      const isUnread = error instanceof GrammarError && error.code !== "bad_request";
      if (error instanceof Overloaded || (isVisitor && isUnread)) throw error;
      // It is refused when the route reads it, and so recorded against its caller.
      return undefined;
    });
    const credential = credentialInBody(body, this.hasCredential);
    if (!credential) return this.byHeaders;
    const identity = await authority.identify(credential, address);
    if (!identity.refusal) this.uncountBody?.();
    return identity;
  }

  /** Whose share of the server's limits the request uses. */
  holderOf(caller: Caller): string {
    return caller.kind === "anonymous" ? visitorAt(this.parts.address) : shareOf(caller);
  }

  readBody(): Promise<Json | undefined> {
    return this.readWholeBody().then(withoutCredential);
  }

  get isForm(): boolean {
    const { traits, context } = this.parts;
    return (
      traits.takesForm === true && /x-www-form-urlencoded/i.test(context.req.header("content-type") ?? "")
    );
  }

  admitParsing(): void {
    const { authority, address } = this.parts;
    if (this.byHeaders.caller.kind === "anonymous") this.uncountBody = authority.admitKeylessBody(address);
  }

  jsonLimits(): JsonLimits {
    return jsonLimitsFor(this.byHeaders.caller, this.parts.limits);
  }

  async giveWay(): Promise<void> {
    await nextTurn();
    await servingTurns.take(this.holderOf(this.byHeaders.caller));
  }

  admitLarge(): void {
    const { traits, limits } = this.parts;
    const { caller } = this.byHeaders;
    const maximum = smallBodyBytes(limits);
    const over = `The request's body is over the limit small_request_bytes (${maximum}), which holds`;
    const tooLarge = (where: string, fix: string): GrammarError =>
      new GrammarError("too_large", `${over} ${where}.`, fix, { limit: "small_request_bytes", maximum });
    if (caller.kind === "anonymous") {
      const where = "when no credential is in a header";
      const fix = "Use less, or send a token as Authorization: Bearer, or the owner key as x-terminal-key.";
      throw traits.isOpen ? tooLarge(where, fix) : unauthorized(`${over} ${where}.`);
    }
    if (!traits.largeBody)
      throw tooLarge("on this route", "Use less, or call the row at POST /api/dispatch.");
    if (!(caller instanceof TokenCaller)) return;
    if (caller.token.record.invitation !== null) throw tooLarge("for an invitation", "Use less.");
    caller.admitLargeBody();
  }

  private async identifyByHeaders(door: Door): Promise<Identity> {
    const { context, address, authority } = this.parts;
    try {
      const credential = credentialOf(context, door);
      this.hasCredential = credential !== undefined;
      return await authority.identify(credential, address);
    } catch (error) {
      // A token in the body can still stand in for a cookie that is refused.
      if (!(error instanceof GrammarError)) throw error;
      return { caller: authority.anonymous, refusal: error };
    }
  }

  private readWholeBody(): Promise<Json | undefined> {
    const { context, limits, load } = this.parts;
    this.reading ??= readJson(context, limits, load, this);
    return this.reading;
  }
}

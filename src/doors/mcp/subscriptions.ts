import { shareOf } from "../../kernel/authority/token-caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import { type Json, objectOr, stringsOf } from "../../kernel/json.js";
import { overLimit } from "../../kernel/limits.js";
import type { ResourceKind } from "../../kernel/resource-kind.js";
import { sleep } from "../../util/time.js";
import { protocolErrorOf, RowCalls } from "./offers.js";
import { locate, quietCalls, readResource } from "./resources.js";

const POLL_MS = 2000;
const RETRY_MS = 5000;
/** Longer than a row's watch, which ends by itself. */
const WATCH_TIMEOUT_MS = 300_000;
/** A client has this long to open its stream, or to open it again. */
const UNHEARD_MS = 60_000;

interface Subscription {
  client: string;
  uri: string;
  share: string;
  controller: AbortController;
  heardAt: number;
}

/** The resources that this node's clients have asked to be told about. `client` names the stream that hears of them. */
export class Subscriptions {
  private readonly all = new Set<Subscription>();

  constructor(private readonly onUpdate: (client: string, uri: string) => void) {}

  get size(): number {
    return this.all.size;
  }

  /** Resolves once changes are being watched for. */
  async add(client: string, uri: string, asked: RowCalls): Promise<void> {
    const { parts, options } = asked;
    const { caller, baseUrl, address } = options;
    const place = await locate(asked, uri);
    this.remove(client, uri);
    const share = shareOf(caller);
    const most = parts.limits.mcp_subscriptions;
    if ([...this.all].filter((other) => other.share === share).length >= most)
      throw await asked.refusal(overLimit("The number of your subscriptions", "mcp_subscriptions", most));
    if ("row" in place && !caller.mayCallUnasked(place.row)) throw await asked.refusal(needsApproval());
    const subscription = {
      client,
      uri,
      share,
      controller: new AbortController(),
      heardAt: performance.now(),
    };
    this.all.add(subscription);
    const calls = new RowCalls(parts, {
      caller,
      baseUrl,
      address,
      cancelSignal: subscription.controller.signal,
    });
    const notify = (): void => this.onUpdate(client, uri);
    try {
      if ("kind" in place) await readResource(asked, uri);
      await new Promise<void>((ready, fail) => {
        const { name } = place;
        const watching =
          "kind" in place
            ? poll(calls, place.kind, name, ready, notify)
            : watch(calls, place.row.key, name, ready, notify);
        watching.then(ready, fail).finally(() => this.end(subscription));
      });
    } catch (error) {
      this.end(subscription);
      throw error;
    }
  }

  /** Subscribes to what a `subscriptions/listen` names, and gives that request without the URIs that were refused. */
  async addAsked(client: string, request: Json | undefined, asked: RowCalls): Promise<Json | undefined> {
    const params = objectOr(objectOr(request).params);
    const wanted = objectOr(params.notifications);
    if (!Array.isArray(wanted.resourceSubscriptions)) return request;
    const uris = [...new Set(stringsOf(wanted.resourceSubscriptions))].slice(
      0,
      asked.parts.limits.mcp_subscriptions,
    );
    const outcomes = await Promise.allSettled(uris.map((uri) => this.add(client, uri, asked)));
    const resourceSubscriptions = uris.filter((_, index) => outcomes[index]?.status === "fulfilled");
    return {
      ...objectOr(request),
      params: { ...params, notifications: { ...wanted, resourceSubscriptions } },
    };
  }

  /** With no `uri`, all of the client's. */
  remove(client: string, uri?: string): void {
    for (const each of this.all) if (each.client === client && each.uri === (uri ?? each.uri)) this.end(each);
  }

  /** Ends those of clients that have gone. */
  tidy(isListening: (client: string) => boolean): void {
    for (const subscription of this.all) {
      if (isListening(subscription.client)) subscription.heardAt = performance.now();
      else if (performance.now() - subscription.heardAt > UNHEARD_MS) this.end(subscription);
    }
  }

  stop(): void {
    for (const subscription of this.all) this.end(subscription);
  }

  private end(subscription: Subscription): void {
    this.all.delete(subscription);
    subscription.controller.abort();
  }
}

const needsApproval = (): GrammarError =>
  new GrammarError(
    "forbidden",
    "Your token needs approval to read this resource, so it cannot subscribe to it.",
    "Read it when you need it.",
  );

/** Keeps a call of the upstream's row running, whose progress tells of changes. */
async function watch(
  { parts, options }: RowCalls,
  key: string,
  uri: string,
  ready: () => void,
  notify: () => void,
): Promise<void> {
  let hasBegun = false;
  let mayHaveMissed = false;
  const onProgress = ({ progress }: { progress?: number }): void => {
    if (progress !== 0 || mayHaveMissed) notify();
    hasBegun = true;
    mayHaveMissed = false;
    ready();
  };
  for (;;) {
    // Only the client's own request is counted and recorded, and not its renewals.
    const renewal = { plainRead: true, lender: options.caller };
    const answer = await parts.dispatcher.dispatch(
      { key, args: { action: "watch", uri } },
      { ...options, ...(hasBegun ? renewal : {}), onProgress, timeoutMs: WATCH_TIMEOUT_MS },
    );
    if (answer.ok && objectOr(answer.result).updates === null) return;
    if (answer.ok) continue;
    if (!hasBegun || !["upstream_error", "unavailable", "timeout"].includes(answer.error))
      throw protocolErrorOf(answer);
    mayHaveMissed = true;
    await sleep(RETRY_MS, options.cancelSignal);
  }
}

/** This server's own resources are read again, since that also finds what other processes wrote. */
async function poll(
  calls: RowCalls,
  kind: ResourceKind,
  name: string,
  ready: () => void,
  notify: () => void,
): Promise<void> {
  const digest = (): Promise<string> => kind.read(quietCalls(calls), name).then(sha256, () => "unreadable");
  let known = await digest();
  ready();
  for (;;) {
    await sleep(POLL_MS, calls.options.cancelSignal);
    const current = await digest();
    if (current !== known) notify();
    known = current;
  }
}

import type { ServerEvent, Tool } from "@modelcontextprotocol/server";
import { shareOf, tokenOf } from "../../kernel/authority/token-caller.js";
import type { Caller } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import { stringifyJson } from "../../kernel/json.js";
import { overLimit } from "../../kernel/limits.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import type { McpDoorParts } from "./door.js";
import { type ListFilter, listedTools } from "./listing.js";
import { offerRows } from "./offers.js";
import { Subscriptions } from "./subscriptions.js";

const CONFIRM_MS = 2000;
const RELAYED_LISTS = ["resources", "prompts"] as const;

/** The stream on which one client is told. */
interface Channel {
  notify(event: ServerEvent): void;
  end(): void;
}

/** One client's subscription to changes in its own tool list. */
export interface Watch {
  /** A digest of that list as the client was last told of it. It is the stream's event id. */
  digest: string;
  channel?: Channel;
  release(): void;
}

interface Watcher extends Watch {
  client: string;
  /** The rows by which it reaches upstream servers' resources and prompts. */
  offers: Summary[];
  caller: Caller;
  filter: ListFilter | undefined;
  /** The catalog gives the same array until a row changes. */
  comparedWith?: Summary[];
  permissions?: string;
  confirmedAt: number;
}

/** Tells each client when what it would be listed, or a resource that it subscribes to, has changed. */
export class ListChanges {
  readonly subscriptions = new Subscriptions((client, uri) => {
    for (const watcher of this.watchers)
      if (watcher.client === client) watcher.channel?.notify({ kind: "resource_updated", uri });
  });
  /** The upstream servers that have said since the last poll that a list has changed. */
  private announced = new Set<string>();
  private readonly watchers = new Set<Watcher>();
  private readonly digests = new WeakMap<Tool, string>();

  constructor(private readonly parts: McpDoorParts) {
    parts.upstreams.onMayHaveChanged(({ provider }, list) => this.announced.add(`${list} ${provider}`));
  }

  /** `lastDigest` comes from a client that reconnects, which is then told of a change that it missed. */
  async watch(
    client: string,
    caller: Caller,
    filter: ListFilter | undefined,
    lastDigest: string | null,
  ): Promise<Watch> {
    const digest = /^[0-9a-f]{64}$/.exec(lastDigest ?? "")?.[0] ?? (await this.digestFor(caller, filter));
    const offers = await this.offersFor(caller);
    const { mcp_streams, mcp_streams_per_token } = this.parts.limits;
    if (this.watchers.size >= mcp_streams)
      throw overLimit("The number of open streams", "mcp_streams", mcp_streams);
    const own = [...this.watchers].filter((other) => shareOf(other.caller) === shareOf(caller));
    if (caller.kind === "token" && own.length >= mcp_streams_per_token)
      throw overLimit("The number of this token's streams", "mcp_streams_per_token", mcp_streams_per_token);
    const release = (): void => void this.watchers.delete(watcher);
    const watcher: Watcher = {
      client,
      offers,
      caller,
      filter,
      digest,
      release,
      confirmedAt: performance.now(),
    };
    this.watchers.add(watcher);
    return watcher;
  }

  get isWatched(): boolean {
    return this.watchers.size > 0 || this.subscriptions.size > 0;
  }

  close(): void {
    this.subscriptions.stop();
    for (const { channel } of this.watchers) channel?.end();
  }

  async poll(): Promise<void> {
    const { announced } = this;
    this.announced = new Set();
    const clients = new Set([...this.watchers].map(({ client }) => client));
    this.subscriptions.tidy((client) => clients.has(client));
    if (this.watchers.size === 0) return;
    const rows = await this.parts.directory.catalog.all();
    for (const watcher of this.watchers) {
      const { caller, filter, channel } = watcher;
      if (!channel) continue;
      if (watcher.comparedWith !== rows || performance.now() - watcher.confirmedAt > CONFIRM_MS) {
        // Confirming reads the token again, and so finds an edit made on any node.
        if (!(await isAlive(caller))) {
          channel.end();
          continue;
        }
        watcher.confirmedAt = performance.now();
      }
      const permissions = tokenOf(caller)?.permissions;
      const isAsBefore = watcher.comparedWith === rows && watcher.permissions === permissions;
      const digest = isAsBefore ? watcher.digest : await this.digestFor(caller, filter);
      const offers = isAsBefore ? watcher.offers : await this.offersFor(caller);
      const changed = [
        ...(digest === watcher.digest ? [] : ["tools" as const]),
        ...RELAYED_LISTS.filter(
          (list) =>
            hashesOf(offers, list) !== hashesOf(watcher.offers, list) ||
            offers.some(({ offer, provider }) => offer === list && announced.has(`${list} ${provider}`)),
        ),
      ];
      Object.assign(watcher, { digest, offers, comparedWith: rows, permissions });
      if (this.watchers.has(watcher))
        for (const list of changed) channel.notify({ kind: `${list}_list_changed` });
    }
  }

  private async offersFor(caller: Caller): Promise<Summary[]> {
    return (
      await Promise.all(RELAYED_LISTS.map((list) => offerRows(this.parts.directory, caller, list)))
    ).flat();
  }

  private async digestFor(caller: Caller, filter: ListFilter | undefined): Promise<string> {
    // A filter that matches no row makes the list a refusal, which is one more state that it can be in.
    const tools = await listedTools(this.parts, caller, filter).catch((error: unknown) => {
      if (error instanceof GrammarError && error.code === "bad_request") return [];
      throw error;
    });
    return sha256(tools.map((tool) => this.digestOf(tool)).join());
  }

  private digestOf(tool: Tool): string {
    const digest = this.digests.get(tool) ?? sha256(stringifyJson(tool));
    this.digests.set(tool, digest);
    return digest;
  }
}

const hashesOf = (offers: Summary[], list: string): string =>
  offers.flatMap(({ offer, hash }) => (offer === list ? hash : [])).join();

async function isAlive(caller: Caller): Promise<boolean> {
  try {
    await caller.confirm();
    return true;
  } catch (error) {
    if (error instanceof GrammarError) return false;
    throw error;
  }
}

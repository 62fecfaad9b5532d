import { createMcpHandler, type ServerEventBus, type Tool } from "@modelcontextprotocol/server";
import { shareOf, tokenOf } from "../../kernel/authority/token-caller.js";
import type { Caller } from "../../kernel/caller.js";
import { startChores } from "../../kernel/chores.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import { type Json, stringifyJson } from "../../kernel/json.js";
import { overLimit } from "../../kernel/limits.js";
import { NEW_REVISION } from "../../kernel/mcp-revision.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import { toolsOf } from "../../kernel/tools/listing.js";
import type { McpDoorParts } from "./door.js";
import { type ListFilter, listedRows } from "./listing.js";
import { EVENT_STREAM, KEEP_ALIVE_MS, respondInEvents } from "./reply.js";

/** The catalog is polled, since that also finds what other processes wrote. A burst of writes gives one notice. */
const POLL_MS = 500;
const CONFIRM_MS = 2000;

/** The stream on which one client is told. */
interface Channel {
  notify(): void;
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
  caller: Caller;
  filter: ListFilter | undefined;
  /** The catalog gives the same array until a row changes. */
  comparedWith?: Summary[];
  permissions?: string;
  confirmedAt: number;
}

/** Tells each client when the tools that it would be listed have changed, and of nothing else. */
export class ListChanges {
  private readonly watchers = new Set<Watcher>();
  private readonly digests = new WeakMap<Tool, string>();
  private readonly stopPolling: () => Promise<void>;

  constructor(private readonly parts: McpDoorParts) {
    this.stopPolling = startChores([{ everyMs: POLL_MS, run: () => this.poll() }], parts.reportFault);
  }

  /** `lastDigest` comes from a client that reconnects, which is then told of a change that it missed. */
  async watch(caller: Caller, filter: ListFilter | undefined, lastDigest: string | null): Promise<Watch> {
    const digest = /^[0-9a-f]{64}$/.exec(lastDigest ?? "")?.[0] ?? (await this.digestFor(caller, filter));
    const { mcp_streams, mcp_streams_per_token } = this.parts.limits;
    if (this.watchers.size >= mcp_streams)
      throw overLimit("The number of open streams", "mcp_streams", mcp_streams);
    const own = [...this.watchers].filter((other) => shareOf(other.caller) === shareOf(caller));
    if (caller.kind === "token" && own.length >= mcp_streams_per_token)
      throw overLimit("The number of this token's streams", "mcp_streams_per_token", mcp_streams_per_token);
    const release = (): void => void this.watchers.delete(watcher);
    const watcher: Watcher = { caller, filter, digest, release, confirmedAt: performance.now() };
    this.watchers.add(watcher);
    return watcher;
  }

  async close(): Promise<void> {
    await this.stopPolling();
    for (const { channel } of this.watchers) channel?.end();
  }

  private async poll(): Promise<void> {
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
      if (watcher.comparedWith === rows && watcher.permissions === permissions) continue;
      const digest = await this.digestFor(caller, filter);
      const hasChanged = digest !== watcher.digest;
      Object.assign(watcher, { digest, comparedWith: rows, permissions });
      if (hasChanged && this.watchers.has(watcher)) channel.notify();
    }
  }

  private async digestFor(caller: Caller, filter: ListFilter | undefined): Promise<string> {
    const { directory } = this.parts;
    // A filter that matches no row makes the list a refusal, which is one more state that it can be in.
    const rows = await listedRows(directory, caller, filter).catch((error: unknown) => {
      if (error instanceof GrammarError && error.code === "bad_request") return [];
      throw error;
    });
    return sha256((await toolsOf(directory, rows)).map((tool) => this.digestOf(tool)).join());
  }

  private digestOf(tool: Tool): string {
    const digest = this.digests.get(tool) ?? sha256(stringifyJson(tool));
    this.digests.set(tool, digest);
    return digest;
  }
}

async function isAlive(caller: Caller): Promise<boolean> {
  try {
    await caller.confirm();
    return true;
  } catch (error) {
    if (error instanceof GrammarError) return false;
    throw error;
  }
}

const NOTICE = JSON.stringify({ jsonrpc: "2.0", method: "notifications/tools/list_changed" });

/** Only revisions before 2026-07-28 have a GET stream. */
export const asksForGetStream = ({ method, headers }: Request): boolean =>
  method === "GET" &&
  (headers.get("accept") ?? "").toLowerCase().includes(EVENT_STREAM) &&
  (headers.get("mcp-protocol-version") ?? "") < NEW_REVISION;

export function getStream(request: Request, watch: Watch): Response {
  let keepAlive: ReturnType<typeof setInterval> | undefined;
  let isOpen = true;
  const release = (): void => {
    isOpen = false;
    clearInterval(keepAlive);
    watch.release();
  };
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      const write = (fields: string): void => controller.enqueue(Buffer.from(`${fields}\n\n`));
      const end = (): void => {
        if (isOpen) controller.close();
        release();
      };
      // This has no data, which clients before 2025-11-25 would try to read as a message.
      write(`id: ${watch.digest}`);
      keepAlive = setInterval(write, KEEP_ALIVE_MS, ": keepalive").unref();
      watch.channel = { end, notify: () => write(`event: message\nid: ${watch.digest}\ndata: ${NOTICE}`) };
      if (request.signal.aborted) end();
      else request.signal.addEventListener("abort", end);
    },
    cancel: release,
  });
  return respondInEvents(body);
}

/** An SDK handler tells all its listeners of every change, so each `subscriptions/listen` gets its own handler. */
export async function listenStream(
  request: Request,
  parsedBody: Json | undefined,
  watch: Watch,
  makeServer: Parameters<typeof createMcpHandler>[0],
): Promise<Response> {
  const bus: ServerEventBus = {
    publish: () => {},
    subscribe(listener) {
      watch.channel = {
        notify: () => listener({ kind: "tools_list_changed" }),
        end: () => void handler.close(),
      };
      return watch.release;
    },
  };
  const handler = createMcpHandler(makeServer, { bus });
  const response = await handler.fetch(request, { parsedBody });
  if (!watch.channel || !response.body) {
    watch.release();
    return response;
  }
  const withIds = new TransformStream<Uint8Array, Uint8Array>({
    transform: (event, controller) =>
      controller.enqueue(Buffer.concat([Buffer.from(`id: ${watch.digest}\n`), event])),
  });
  return new Response(response.body.pipeThrough(withIds), response);
}

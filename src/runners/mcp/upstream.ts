import { secretLookup } from "../../kernel/dispatch/runner.js";
import { hashJson } from "../../kernel/hash.js";
import type { UpstreamCommand } from "../../kernel/host/executor.js";
import { type Json, parseStored } from "../../kernel/json.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { HttpTemplate } from "../../kernel/syntax/http-template.js";
import { type McpServer, type ProcessTemplate, slotsOfServer } from "../../kernel/syntax/mcp-server.js";
import { fillText, secretsOfSlots, type TextTemplate } from "../../kernel/syntax/template.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { addressOf, buildRequest } from "../http/request.js";

/** An upstream MCP server, as rows name it. Rows with the same `server`, `auth` and `machine` share its sessions. */
export type UpstreamTarget = { provider: string; server: Json; auth: string | null; machine?: string };

export type ChangedList = "tools" | "resources" | "prompts";

/** What this node has seen of an upstream since it started. */
export type UpstreamHealth = {
  /** Nothing tells when a server at a URL dies, so it is `running` only during a call. */
  state: "idle" | "starting" | "running" | "failing";
  sessions: number;
  /** The protocol revision that it last spoke. */
  revision: string | null;
  /** Failures in a row. */
  failures: number;
  /** When it last answered a request. */
  answered_at: string | null;
  /** It is kept after a recovery, and is current only while the state is `failing`. */
  last_error: string | null;
  last_error_at: string | null;
  /** The end of its standard error, with secrets redacted. */
  last_output: string | null;
  retry_at: string | null;
};

const NO_ARGUMENTS = { input_schema: { type: "object" as const, properties: {}, "x-arg-order": [] } };

export const upstreamId = ({ server, auth, machine }: Omit<UpstreamTarget, "provider">): string =>
  hashJson(machine ? [server, auth, machine] : [server, auth]);

/** An upstream's definition. Without secrets, vault names stand for themselves. */
export class Upstream {
  readonly id: string;
  readonly secretNames: string[];

  constructor(
    readonly target: UpstreamTarget,
    readonly server: McpServer,
  ) {
    this.id = upstreamId(target);
    this.secretNames = secretsOfSlots(slotsOfServer(this.server));
  }

  get name(): string {
    return this.target.provider;
  }

  get origin(): URL | undefined {
    return "request" in this.server ? new URL(this.server.request.origin) : undefined;
  }

  /** Calls share a session when this is the same. A process holds its secrets, so a new value needs a new one. */
  sessionKey(actor: string, secrets: Secrets): string {
    const values = this.origin
      ? this.address(secrets).url
      : this.secretNames.map((name) => secrets.valueOf(name) ?? "");
    const account = this.secretNames.length > 0 ? hashJson([secrets.account, values]) : "";
    return `${this.id} ${account} ${this.server.perCaller ? actor : ""}`;
  }

  address(secrets?: Secrets): { url: string; headers: Record<string, string> } {
    const { request: template } = this.server as { request: HttpTemplate };
    const request = buildRequest(
      { definition: NO_ARGUMENTS, secrets: this.secretNames },
      template,
      {},
      secrets,
    );
    return { url: addressOf(request), headers: request.headers };
  }

  command(actor: string, secrets?: Secrets): UpstreamCommand {
    const { program, args, cwd, env, sandbox } = (this.server as { process: ProcessTemplate }).process;
    const fill = (template: TextTemplate): string => fillText(template, secretLookup(secrets));
    // Named after the provider, so that what a server keeps there outlasts a change to its arguments.
    const isFolderName = /^[a-z0-9][a-z0-9_-]*$/.test(this.name) && this.name !== "local";
    const folder = isFolderName
      ? this.name
      : `_${(this.name === "local" ? this.id : hashJson(this.name)).slice(0, 16)}`;
    return {
      argv: [program, ...args.map(fill)],
      env: Object.fromEntries(env.map(([name, value]) => [name, fill(value)])),
      cwd,
      sandbox,
      ownFolder: this.server.perCaller ? `${folder}.${actor}` : folder,
    };
  }
}

/** Gives the ids of the upstreams that enabled rows name, read again only when the directory has changed. */
export function namedUpstreams({ catalog, store }: Directory): () => Promise<Set<string>> {
  let known: { rows: unknown; ids: Set<string> } | undefined;
  return async () => {
    const rows = await catalog.all();
    if (known?.rows === rows) return known.ids;
    const records = await store.db
      .selectFrom("directory")
      .select(["server", "auth", "machine"])
      .distinct()
      .where("type", "=", "mcp")
      .where("enabled", "=", 1)
      .execute();
    known = {
      rows,
      ids: new Set(
        records.map(({ server, auth, machine }) =>
          upstreamId({ server: parseStored(server ?? "null"), auth, machine: machine ?? undefined }),
        ),
      ),
    };
    return known.ids;
  };
}

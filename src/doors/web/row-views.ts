// How the pages of several features show what another feature's rows return.

import { html } from "hono/html";
import { labelOfToken } from "../../kernel/authority/names.js";
import type { RowResult } from "../../kernel/capability.js";
import { CONFINEMENT_WORDS } from "../../kernel/syntax/row-sandbox.js";
import { counted } from "../../util/wording.js";
import type { Html } from "./layout.js";
import type { PageContext } from "./page.js";
import { badge, empty, listing, time } from "./parts.js";
import { ifOutOfReach } from "./reach.js";
import { openingOf } from "./wording.js";

/** Narrows the result of a row that gives text only when it is asked for a `format`. */
export function structured<Result extends object>(result: Result | string): Result {
  if (typeof result === "string") throw new TypeError("The row gave text, though no format was asked for.");
  return result;
}

export type NameOf = (actor: string) => string;

/** Looks up, in one read, what to call these actors. */
export async function namesOf(context: PageContext, actors: (string | null | undefined)[]): Promise<NameOf> {
  const ids = [...new Set(actors)].flatMap((actor) => (actor?.startsWith("tok_") ? actor : []));
  const names = new Map(Object.entries(await namesById(context, ids)));
  return (actor) =>
    actor === context.actor && context.kind === "token" ? context.name : (names.get(actor) ?? actor);
}

async function namesById(context: PageContext, ids: string[]): Promise<Record<string, string>> {
  if (ids.length === 0 || !context.inSession) return {};
  if (context.kind === "token" && (await context.mayCall("AUDIT_NAMES")))
    return (await context.read("AUDIT_NAMES", { ids })).names;
  const beneath = await context.read("TOKEN_LIST", { ids, limit: ids.length }).catch(ifOutOfReach);
  return Object.fromEntries(beneath?.tokens.map((token) => [token.id, labelOfToken(token)]) ?? []);
}

type Upstreams = RowResult<"DIR_UPSTREAMS">;
type Server = Upstreams["upstreams" | "hand_written"][number];

/** What is wrong with a server now, and since when. An error that it has recovered from is not. */
function troubleOf(server: Server): Html | undefined {
  const { state, last_error, last_error_at } = server;
  if (state === "failing" && last_error && last_error_at)
    return html`${time(last_error_at)} · ${openingOf(last_error, 200)}`;
  if ("pin" in server && server.sync_error && server.sync_error_at)
    return html`${time(server.sync_error_at)} · Its sync failed: ${openingOf(server.sync_error, 200)}`;
  return undefined;
}

/** Those in trouble come first. */
export function serverList(context: PageContext, { upstreams, hand_written }: Upstreams): Html {
  const servers = [...upstreams, ...hand_written];
  if (servers.length === 0)
    return empty(
      "No MCP servers",
      html`<a href="${context.link("import", { from: "mcp" })}">Import one</a>, and its health shows here.`,
    );
  const rank = (server: Server): number => (server.state === "failing" ? 2 : troubleOf(server) ? 1 : 0);
  servers.sort((first, second) => rank(second) - rank(first));
  return listing(
    servers.map((server) => {
      const { name, state, rows } = server;
      const held = "held_count" in server ? Number(server.held_count) : 0;
      const address =
        "pin" in server ? context.link(["upstreams", name]) : context.link("directory", { provider: name });
      return {
        title: html`<a href="${address}">${name}</a> ${badge(state)} ${held > 0 && badge(`${held} held`, "wait")}`,
        aside: `${counted(rows, "row")}${server.sandbox ? `, ${CONFINEMENT_WORDS[server.sandbox]}` : ""}`,
        detail: troubleOf(server),
      };
    }),
  );
}

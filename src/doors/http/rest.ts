import { noCredential } from "../../kernel/authority/refusals.js";
import type { Capability } from "../../kernel/capability.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { isJsonObject, type JsonObject, textOf } from "../../kernel/json.js";
import { rootOf } from "../web/layout.js";
import { isOpenedInBrowser } from "./answer-pages.js";
import type { RouteTraits, Visit } from "./entrance.js";
import { PRIVATE_HEADERS, requireObject, respond } from "./io.js";

export interface RestRoute {
  method: string;
  path: string;
  declared: Capability;
  traits: RouteTraits;
}

/** Every declared alias. Those with fewer parameters come first, so that `/search` is not taken for a key. */
export function restRoutes(capabilities: Capability[]): RestRoute[] {
  return capabilities
    .flatMap((declared) =>
      (declared.routes ?? []).map((route) => {
        const [method = "", path = ""] = route.split(" ");
        const { key, largeBody, access } = declared;
        const isOpen = method === "GET" || access === "visitors" || access === "anyone";
        return { method, path, declared, traits: { key, largeBody, isOpen } };
      }),
    )
    .sort((first, second) => first.path.split(":").length - second.path.split(":").length);
}

/** Calls a row with named arguments from path, query and body, and answers with its result's fields. */
export async function serveAlias(
  { dispatcher }: { dispatcher: Dispatcher },
  { method, declared, traits }: RestRoute,
  visit: Visit,
): Promise<Response> {
  const { context, callOptions, readBody } = visit;
  if (callOptions.caller.kind === "anonymous" && !traits.isOpen) throw noCredential();
  if (declared.page && isOpenedInBrowser(context)) {
    const path = declared.page.replace(/:(\w+)/g, (_, name) =>
      encodeURIComponent(context.req.param(name) ?? ""),
    );
    return new Response(null, {
      status: 303,
      headers: { ...PRIVATE_HEADERS, location: rootOf(callOptions.baseUrl) + path },
    });
  }
  const body = requireObject(await readBody());
  const args = combine([declared.fromRestBody?.(body) ?? body, context.req.query(), context.req.param()]);
  return serveRow(dispatcher, declared.key, args, { ...callOptions, plainRead: method === "GET" });
}

export async function serveRow(
  dispatcher: Dispatcher,
  key: string,
  args: JsonObject,
  callOptions: Visit["callOptions"],
): Promise<Response> {
  const answer = await dispatcher.dispatch({ key, args, isServersOwn: true }, callOptions);
  if (!answer.ok) return respond(answer);
  const { result, receipt } = answer;
  if (args.format === "markdown" && typeof result === "string") {
    return new Response(result, {
      headers: { "content-type": "text/markdown; charset=utf-8", ...PRIVATE_HEADERS },
    });
  }
  return respond({ ok: true, ...(isJsonObject(result) ? result : { result }), ...(receipt && { receipt }) });
}

function combine(sources: JsonObject[]): JsonObject {
  const args = new Map<string, JsonObject[string]>();
  for (const [name, value] of sources.flatMap((source) => Object.entries(source))) {
    const earlier = args.get(name);
    if (earlier !== undefined && textOf(earlier).toUpperCase() !== textOf(value ?? null).toUpperCase()) {
      throw new GrammarError(
        "bad_request",
        `${quoted(name)} is given twice, with different values.`,
        "Give it once: in the path, the query or the body.",
      );
    }
    args.set(name, value);
  }
  return Object.fromEntries(args);
}

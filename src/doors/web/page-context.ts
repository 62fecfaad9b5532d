import { errorOf } from "../../kernel/answer.js";
import type { Authority } from "../../kernel/authority/authority.js";
import { labelOfToken } from "../../kernel/authority/names.js";
import { TokenCaller } from "../../kernel/authority/token-caller.js";
import { type Caller, outOfScope } from "../../kernel/caller.js";
import type { CallOptions } from "../../kernel/context.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, member } from "../../kernel/json.js";
import { turnOf } from "../../kernel/metering/offload.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Visit } from "../http/entrance.js";
import { rootOf } from "./layout.js";
import type { Fields, PageContext, Query } from "./page.js";
import { Submission } from "./submission.js";

export interface PageParts {
  dispatcher: Dispatcher;
  directory: Directory;
  authority: Authority;
}

export function pageContextOf(
  parts: PageParts,
  visit: Visit,
  submission = new Submission(parts, visit.callOptions),
): PageContext {
  const { directory, authority } = parts;
  const { callOptions, context } = visit;
  const { caller, baseUrl } = callOptions;
  const root = rootOf(baseUrl);
  const asToken = caller instanceof TokenCaller ? caller : undefined;
  const inSession = asToken?.inSession ?? caller.kind === "owner";
  async function mayCall(key: string): Promise<boolean> {
    if (!inSession && asToken?.token.usesLeft === 0) return false;
    const row = await directory.catalog.find(key.toUpperCase());
    if (!row || (asToken && directory.functionOf(row)?.access === "owner")) return false;
    const { definition } = row;
    return definition.effect === "read" ? caller.mayCallUnasked(definition) : caller.mayCall(definition);
  }
  async function readerOf(key: string): Promise<Caller> {
    if (!asToken) return caller;
    if (await mayCall(key)) return asToken.forPages();
    // A token must not take away what any visitor can read.
    if (await asVisitor().mayCall(key)) return authority.anonymous;
    throw outOfScope(key);
  }
  function asVisitor(): PageContext {
    const visitor = authority.visitor(callOptions.address ?? "");
    return pageContextOf(parts, { ...visit, callOptions: { ...callOptions, caller: visitor } }, submission);
  }
  async function call<Result>(
    key: string,
    args: object = {},
    changes?: Partial<CallOptions>,
  ): Promise<Result> {
    const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== undefined));
    const answer = await submission.dispatch(
      { key, args: given, isServersOwn: true },
      { caller, ...changes },
    );
    if (!answer.ok) throw errorOf(answer);
    return answer.result as Result;
  }
  return {
    kind: caller.kind,
    actor: caller.actor,
    name: asToken ? labelOfToken(asToken.token.record) : `the ${caller.actor}`,
    inSession,
    root,
    baseUrl,
    param: (name) => context.req.param(name) ?? "",
    query: (name) => context.req.query(name) || undefined,
    link(segments, query = {}) {
      const encoded = [segments].flat().filter(Boolean).map(encodeURIComponent);
      return withQuery([`${root}/console`, ...encoded].join("/"), query);
    },
    relink: (changes) =>
      withQuery(root + new URL(context.req.url).pathname, {
        ...context.req.query(),
        cursor: null,
        ...changes,
      }),
    mayCall,
    coversArticle: (slug) => asToken?.token.coversArticle(slug) ?? true,
    asVisitor,
    async admit(key) {
      await caller.admit((await directory.require(key, caller)).definition);
    },
    turn: () => turnOf(callOptions),
    read: async (key, ...[args]) => call(key, args, { caller: await readerOf(key), plainRead: true }),
    call: (key, ...[args]) => call(key, args),
    dispatch: (given) => submission.dispatch(given, { caller }),
  };
}

function withQuery(path: string, query: Query): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query))
    if (value || value === 0) parameters.set(name, String(value));
  return parameters.size > 0 ? `${path}?${parameters}` : path;
}

export function fieldsOf(body: Json | undefined): Fields {
  if (!isJsonObject(body))
    throw new GrammarError("bad_request", "The form's fields are missing.", "Reload the page.");
  const all = (name: string): string[] =>
    [member(body, name) ?? []].flat().filter((value) => typeof value === "string");
  const text = (name: string): string => all(name)[0] ?? "";
  return {
    all,
    text,
    optional: (name) => text(name).trim() || undefined,
    has: (name) => all(name).length > 0,
    names: () => Object.keys(body),
  };
}

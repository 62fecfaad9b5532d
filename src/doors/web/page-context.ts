import { errorOf } from "../../kernel/answer.js";
import type { CallOptions } from "../../kernel/context.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, member } from "../../kernel/json.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Visit } from "../http/entrance.js";
import { rootOf } from "./layout.js";
import type { Fields, PageContext, Query } from "./page.js";

export function pageContextOf(dispatcher: Dispatcher, directory: Directory, visit: Visit): PageContext {
  const { callOptions, context } = visit;
  const { caller, baseUrl } = callOptions;
  const root = rootOf(baseUrl);
  const callWith =
    (options: CallOptions) =>
    async <Result>(key: string, args: object = {}): Promise<Result> => {
      const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== undefined));
      const answer = await dispatcher.dispatch({ key, args: given }, options);
      if (!answer.ok) throw errorOf(answer);
      return answer.result as Result;
    };
  const [read, call] = [callWith({ ...callOptions, plainRead: true }), callWith(callOptions)];
  return {
    kind: caller.kind,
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
    mayCall: async (key) => caller.mayCall((await directory.require(key, caller)).definition),
    read: (key, ...[args]) => read(key, args),
    call: (key, ...[args]) => call(key, args),
    dispatch: (given) => dispatcher.dispatch(given, callOptions),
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
  };
}

import { type Answer, type Call, errorOf } from "../../kernel/answer.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject, member } from "../../kernel/json.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Visit } from "../http/entrance.js";
import { readingOf } from "./reading.js";
import type { Fields, PageContext } from "./screen.js";

export function pageContextOf(dispatcher: Dispatcher, directory: Directory, visit: Visit): PageContext {
  const reading = readingOf(dispatcher, directory, visit);
  const dispatch = (call: Call): Promise<Answer> => dispatcher.dispatch(call, visit.callOptions);
  const withQuery = (path: string, query: Parameters<PageContext["relink"]>[0]): string => {
    const pairs = Object.entries(query).flatMap(([name, value]) =>
      value || value === 0 ? [[name, String(value)]] : [],
    );
    return pairs.length > 0 ? `${path}?${new URLSearchParams(pairs as [string, string][])}` : path;
  };
  return {
    ...reading,
    query: (name) => reading.query(name) || undefined,
    link: (segments, query = {}) =>
      withQuery(
        [
          `${reading.root}/console`,
          ...[segments]
            .flat()
            .filter(Boolean)
            .map((segment) => encodeURIComponent(segment)),
        ].join("/"),
        query,
      ),
    relink: (changes) =>
      withQuery(reading.root + new URL(visit.context.req.url).pathname, {
        ...visit.context.req.query(),
        cursor: null,
        ...changes,
      }),
    dispatch,
    call(key, ...[args]) {
      return this.callUntyped(key, args as JsonObject);
    },
    async callUntyped<Result>(key: string, args: JsonObject = {}) {
      const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== undefined));
      const answer = await dispatch({ key, args: given });
      if (!answer.ok) throw errorOf(answer);
      return answer.result as Result;
    },
  };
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

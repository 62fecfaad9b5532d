import { html } from "hono/html";
import { errorOf } from "../../kernel/answer.js";
import type { RowKey, RowParameters, RowResult } from "../../kernel/capability.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError, statusOf } from "../../kernel/errors.js";
import type { JsonObject } from "../../kernel/json.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Visit } from "../http/entrance.js";
import type { Page, Viewer } from "./layout.js";

/** One request for a page, and the rows that its viewer may read. */
export interface Reading extends Viewer {
  baseUrl: string;
  param(name: string): string;
  query(name: string): string | undefined;
  /** Throws the row's refusal. */
  read<Key extends RowKey>(key: Key, ...args: RowParameters<Key>): Promise<RowResult<Key>>;
  readUntyped<Result>(key: string, args?: JsonObject): Promise<Result>;
  mayCall(key: string): Promise<boolean>;
}

export function readingOf(
  dispatcher: Dispatcher,
  directory: Directory,
  { context, callOptions }: Visit,
): Reading {
  const { caller, baseUrl } = callOptions;
  return {
    kind: caller.kind,
    root: new URL(baseUrl).pathname.replace(/\/$/, ""),
    baseUrl,
    param: (name) => context.req.param(name) ?? "",
    query: (name) => context.req.query(name),
    read(key, ...[args]) {
      return this.readUntyped(key, args as JsonObject);
    },
    async readUntyped<Result>(key: string, args: JsonObject = {}) {
      const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== undefined));
      const answer = await dispatcher.dispatch({ key, args: given }, { ...callOptions, plainRead: true });
      if (!answer.ok) throw errorOf(answer);
      return answer.result as Result;
    },
    mayCall: async (key) => caller.mayCall((await directory.require(key, caller)).definition),
  };
}

export function refusalPage(error: unknown): Page {
  if (!(error instanceof GrammarError)) throw error;
  const status = statusOf(error.code);
  const title = status === 404 ? "Not found" : "This page cannot be shown";
  return { title, status, main: html`<h1>${title}</h1><p>${error.message} ${error.fix}</p>` };
}

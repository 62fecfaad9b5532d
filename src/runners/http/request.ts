import { badArgument } from "../../kernel/dispatch/bind.js";
import { argumentName, lookupFor, type RowInputs } from "../../kernel/dispatch/runner.js";
import { GrammarError } from "../../kernel/errors.js";
import { type JsonObject, stringifyJson } from "../../kernel/json.js";
import type { BodyTemplate, HttpTemplate } from "../../kernel/syntax/http-template.js";
import { HEADER_VALUE } from "../../kernel/syntax/placement.js";
import {
  fillJson,
  fillText,
  isAbsent,
  type Slot,
  slotsOfText,
  type TextTemplate,
} from "../../kernel/syntax/template.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { placeArguments } from "./placement.js";

/** A request while it is being put together. Every part is already encoded for its place. */
export interface RequestParts {
  method: string;
  /** Scheme, host and port. No argument reaches it. */
  origin: string;
  path: string;
  /** `name=value` pairs. */
  query: string[];
  /** Names in lower case. */
  headers: Record<string, string>;
  body?: Uint8Array | string;
}

const DOT_SEGMENT = /^(?:\.|%2e){1,2}$/i;

/** Fills a row's request. Without `secrets` it is the redacted one that `shape` shows. */
export function buildRequest(
  row: RowInputs,
  template: HttpTemplate,
  args: JsonObject,
  secrets?: Secrets,
): RequestParts {
  const lookup = lookupFor(row, args, secrets);
  const escaped = (text: string, slot: Slot): string =>
    "secret" in slot && !secrets ? text : encodeURIComponent(text.toWellFormed());
  const pairs = (templates: TextTemplate[]): string[] =>
    templates.filter((pair) => !isAbsent(pair, lookup)).map((pair) => fillText(pair, lookup, escaped));

  function segment(parts: TextTemplate, isLast: boolean): string[] {
    if (isLast && isAbsent(parts, lookup) && parts.length === 1) return [];
    const filled = fillText(parts, lookup, (text, slot) =>
      row.definition.input_schema.properties[argumentName(row, slot)]?.["x-path"] === true
        ? text
            .replace(/^\/+/, "")
            .split("/")
            .map((piece) => escaped(piece, slot))
            .join("/")
        : escaped(text, slot),
    );
    const [slot] = slotsOfText(parts);
    // Either would send the request to another path than the row's.
    if (slot && filled === "")
      throw badArgument(argumentName(row, slot), "is empty, and it is part of the path");
    if (slot && filled.split("/").some((piece) => DOT_SEGMENT.test(piece))) {
      throw badArgument(argumentName(row, slot), 'holds "." or "..", which are refused in a path');
    }
    return [filled];
  }

  function bodyOf(body: BodyTemplate): Pick<RequestParts, "body" | "headers"> {
    const typed = (type: string, text: string): Pick<RequestParts, "body" | "headers"> => ({
      body: text,
      headers: { "content-type": type },
    });
    if ("json" in body) return typed("application/json", stringifyJson(fillJson(body.json, lookup)));
    if ("form" in body) return typed("application/x-www-form-urlencoded", pairs(body.form).join("&"));
    return typed("text/plain; charset=utf-8", fillText(body.text, lookup));
  }

  const { method, origin, segments, query, body, credentials } = template;
  const request: RequestParts = {
    method,
    origin,
    path: `/${segments.flatMap((parts, index) => segment(parts, index === segments.length - 1)).join("/")}`,
    query: pairs(query),
    ...(body ? bodyOf(body) : { headers: {} }),
  };
  placeArguments(request, row.definition.input_schema, args);

  for (const credential of credentials) {
    if ("query" in credential) {
      request.query.push(
        `${encodeURIComponent(credential.query)}=${fillText(credential.value, lookup, escaped)}`,
      );
    } else if ("basic" in credential) {
      const text = fillText(credential.basic, lookup);
      // Many APIs take their key as the user name, with no password.
      const pair = text.includes(":") ? text : `${text}:`;
      secrets?.hideBasic(row.secrets.at(-1) ?? "", pair);
      request.headers.authorization = `Basic ${secrets ? Buffer.from(pair).toString("base64") : text}`;
    } else if (!isAbsent(credential.value, lookup)) {
      const value = fillText(credential.value, lookup, (text, slot) => {
        if (HEADER_VALUE.test(text)) return text;
        if ("secret" in slot) {
          throw new GrammarError(
            "unavailable",
            `The vault's ${slot.secret} holds characters that a header cannot.`,
            "Ask the owner to set it again, on one line.",
          );
        }
        throw badArgument(
          argumentName(row, slot),
          "goes in a header, which cannot hold new lines or characters beyond Latin-1",
        );
      });
      const earlierCookies = credential.header === "cookie" ? request.headers.cookie : undefined;
      request.headers[credential.header] = earlierCookies ? `${earlierCookies}; ${value}` : value;
    }
  }
  return request;
}

export const addressOf = ({ origin, path, query }: RequestParts): string =>
  `${origin}${path}${query.length > 0 ? `?${query.join("&")}` : ""}`;

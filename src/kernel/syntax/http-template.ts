import { isUrl } from "../../util/url.js";
import { GrammarError, quoted } from "../errors.js";
import { type Credential, parseAuth, slotsOfCredential } from "./auth.js";
import {
  type JsonTemplate,
  parseJsonTemplate,
  parseText,
  type Slot,
  slotsOfJson,
  slotsOfText,
  type TextTemplate,
} from "./template.js";

export type BodyTemplate = { json: JsonTemplate } | { form: TextTemplate[] } | { text: TextTemplate };

export interface HttpTemplate {
  method: string;
  origin: string;
  segments: TextTemplate[];
  /** `name=value` pairs. */
  query: TextTemplate[];
  body?: BodyTemplate;
  credentials: Credential[];
}

const TARGET = /^(\S+)\s+(https?:\/\/[^/?#\s]+)([^?#]*)(?:\?([^#]*))?/i;
const COMMON_METHOD = /^(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|TRACE|QUERY)$/i;
/** JSON, a form or one argument. Other text after a GET's block is more likely a line that lacks its `#`. */
const DELIBERATE_BODY = /^(?:[[{]|form:|\$\{\d+\}$)/i;

/** A method as it is sent, if a row can send it. Methods are case-sensitive, so only the common ones are corrected. */
export function methodNamed(written: string): string | undefined {
  if (COMMON_METHOD.test(written)) return written.toUpperCase();
  // CONNECT opens a tunnel, and curl is a pasted command.
  return /^(?!connect$|curl$)[a-z][\w.-]*$/i.test(written) ? written : undefined;
}

export function parseHttpTemplate(target: string, template: string, auth: string | null): HttpTemplate {
  const [, written = "", origin, path = "", query = ""] = TARGET.exec(target.trim()) ?? [];
  const method = methodNamed(written);
  if (!method || !origin || !isUrl(origin)) {
    throw invalidTarget(
      `The target ${quoted(target.replace(/\?.*/s, "?…"))} is not a method and an address.`,
      "Write it as GET https://api.example.com/items/$1.",
    );
  }
  if (/[$\\{]/.test(origin)) {
    throw invalidTarget(
      "The target's host is not fixed.",
      "Write the host in full, and put arguments in the path or query.",
    );
  }
  if (origin.includes("@")) {
    throw invalidTarget(
      "The target holds a user name or password.",
      "Put it in the vault, and set auth to basic:VAR.",
    );
  }
  if (template !== "" && /^(?:GET|HEAD)$/.test(method) && !DELIBERATE_BODY.test(template)) {
    throw new GrammarError(
      "invalid_row",
      `A ${method} request has no body of plain text, but text follows the documentation block.`,
      "Move arguments into the target's query, and start every line of the block with #.",
    );
  }
  return {
    method,
    origin: new URL(origin).origin,
    segments: path.slice(1).split("/").map(parseText),
    query: parsePairs(query),
    body: parseBody(template),
    credentials: parseAuth(auth),
  };
}

function parseBody(template: string): BodyTemplate | undefined {
  if (template === "") return undefined;
  if (/^[[{]/.test(template)) return { json: parseJsonTemplate(template) };
  return /^form:/i.test(template)
    ? { form: parsePairs(template.slice("form:".length)) }
    : { text: parseText(template) };
}

const parsePairs = (pairs: string): TextTemplate[] =>
  pairs
    .split(/[&\n]/)
    .map((pair) => pair.trim())
    .filter(Boolean)
    .map(parseText);

export function slotsOfRequest({ segments, query, body, credentials }: HttpTemplate): Slot[] {
  const texts = [
    ...segments,
    ...query,
    ...(body && "form" in body ? body.form : []),
    body && "text" in body ? body.text : [],
  ];
  return [
    ...texts.flatMap(slotsOfText),
    ...(body && "json" in body ? slotsOfJson(body.json) : []),
    ...credentials.flatMap(slotsOfCredential),
  ];
}

const invalidTarget = (message: string, fix: string): GrammarError =>
  new GrammarError("invalid_row", message, fix, { field: "target" });

import { isJsonObject, type Json, stringifyJson, tryParseJson } from "../../../kernel/json.js";
import { bodyKindOf } from "../../../kernel/syntax/placement.js";
import { asTemplate, badCommand, hasMark, isCredentialName } from "./credentials.js";
import type { Draft } from "./draft.js";
import type { CurlCommand } from "./options.js";

const FORM = "application/x-www-form-urlencoded";
const FILE_TEXT = "the file's content";

interface Body {
  template: string;
  /** The Content-Type of a template. */
  contentType?: string;
  /** The media type of a body that is made from placed arguments. */
  bodyType?: string;
}

export function bodyOf(command: CurlCommand, givenType: string | undefined, draft: Draft): Body | undefined {
  const { data, forms, readsFile, flags } = command;
  if ([data !== undefined, forms.length > 0, readsFile].filter(Boolean).length > 1)
    throw badCommand("The command mixes -d, -F or a file in one body.", "Keep one kind.");
  if (forms.length > 0) {
    for (const form of forms) addPart(form, draft);
    return {
      template: "",
      bodyType: /^multipart\/[\w-]+/i.exec(givenType ?? "")?.[0] ?? "multipart/form-data",
    };
  }
  const contentType = givenType ?? (flags.has("upload-file") ? "application/octet-stream" : FORM);
  const kind = bodyKindOf(contentType);
  if (readsFile) {
    draft.notes.push("The file was not read. Its content is the argument body.");
    const body = { wireName: "body", place: "body", required: true } as const;
    if (kind !== "raw")
      return { template: draft.add({ ...body, example: kind === "json" ? "{}" : FILE_TEXT }), contentType };
    draft.add({ ...body, example: FILE_TEXT, keywords: { "x-in": "body", "x-file": true } });
    return { template: "", bodyType: contentType };
  }
  if (data === undefined) return undefined;
  if (data === "") return { template: "", contentType };
  const json = /^\s*[[{]/.test(data) ? tryParseJson(withVariablesQuoted(data, draft)) : undefined;
  if (json !== undefined && !/ndjson|jsonl/i.test(contentType))
    return { template: jsonTemplate(json, draft), contentType };
  if (kind === "form" && /^[^\s=<{[][^\s=]*=/.test(data))
    return { template: `form:${draft.pairs(data, "field")}`, contentType };
  return { template: textTemplate(data, draft), contentType };
}

function withVariablesQuoted(json: string, { notes }: Draft): string {
  return json.replace(/"(?:[^"\\]|\\.)*"?|\uFDD0(\w+)\uFDD1/gs, (found, name?: string) => {
    if (name) notes.push(`$${name} stands outside quotes, and is sent as a JSON string.`);
    return name ? `"${found}"` : found;
  });
}

/** Each member becomes an argument, unless it holds a secret: only a template can refer to the vault. */
function jsonTemplate(json: Json, draft: Draft): string {
  const { credentials } = draft;
  const hidden = (value: Json, name: string): Json => {
    if (typeof value === "string") return credentials.extractNamed(name, value, true);
    if (Array.isArray(value)) return value.map((item) => hidden(item, name));
    if (isJsonObject(value))
      return Object.fromEntries(
        Object.entries(value).map(([inner, item = null]) => [
          inner,
          hidden(item, inner === "value" ? name : inner),
        ]),
      );
    // A small number under such a name is a count or a switch.
    if (!/^\d{4,}$/.test(String(value)) || !isCredentialName(name, true)) return value;
    draft.notes.push(`The number in ${name} went to the vault, and is sent as a JSON string.`);
    return credentials.take(name, String(value));
  };
  const slotOrFixed = (wireName: string, value: Json, place: "field" | "body"): string => {
    const text = stringifyJson(hidden(value, wireName));
    return hasMark(text) ? asTemplate(text) : draft.add({ wireName, place, example: value });
  };
  if (Array.isArray(json)) return slotOrFixed("body", json, "body");
  const members = Object.entries(json ?? {}).map(
    ([name, value]) => `${asTemplate(JSON.stringify(name))}: ${slotOrFixed(name, value, "field")}`,
  );
  return `{${members.join(", ")}}`;
}

function textTemplate(data: string, draft: Draft): string {
  const text = draft.credentials.extractFrom(data);
  if (!hasMark(text)) return draft.add({ wireName: "body", place: "body", example: text, required: true });
  // A row's template is trimmed, has plain line ends, and is told from JSON and forms by how it starts.
  if (/^(?:[[{#]|form:)/i.test(text.trim()))
    throw badCommand(
      "The body holds a credential, and is not JSON or a form.",
      "Correct its JSON, or move the credential to a header.",
    );
  if (text !== text.trim() || text.includes("\r"))
    draft.notes.push("The body is sent without carriage returns, and without the space around it.");
  return asTemplate(text);
}

function addPart({ text, isLiteral }: CurlCommand["forms"][number], draft: Draft): void {
  const [, wireName, written = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (wireName === undefined) throw badCommand("A --form has no name.", "Write it as -F name=value.");
  const [content = "", ...settings] = isLiteral
    ? [written]
    : written.split(/; ?(?=(?:type|filename|headers|encoder)=)/);
  const mediaType = settings.find((setting) => setting.startsWith("type="))?.slice("type=".length);
  for (const setting of settings.filter((each) => !each.startsWith("type=")))
    draft.notes.push(`The ${setting.split("=")[0]} of the --form part ${wireName} was left out.`);
  const readsFile = !isLiteral && /^[@<]/.test(content) && !/^<[\w -]+>$/.test(content);
  const quoted = isLiteral ? undefined : /^"(.*)"$/s.exec(content)?.[1]?.replace(/\\(["\\])/g, "$1");
  const value = readsFile ? FILE_TEXT : (quoted ?? content);
  if (
    hasMark(wireName + (mediaType ?? "")) ||
    (!readsFile && hasMark(draft.credentials.extractNamed(wireName, value, true)))
  ) {
    throw badCommand(
      "A --form part holds a credential or a variable, and a row cannot fill a multipart body from the vault.",
      "Send it in a header or the query, or write -d in place of each -F.",
    );
  }
  if (readsFile) draft.notes.push(`The file was not read. Its content is the argument ${wireName}.`);
  const json = bodyKindOf(mediaType ?? "") === "json" ? tryParseJson(value) : undefined;
  const isFile = readsFile && content.startsWith("@");
  const keywords = { "x-in": "field", "x-media-type": mediaType, "x-file": isFile || undefined } as const;
  draft.add({
    wireName,
    place: "field",
    example: json ?? value,
    required: readsFile || value === "",
    keywords,
  });
}

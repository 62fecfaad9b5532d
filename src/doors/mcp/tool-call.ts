import { type CallToolResult, type ContentBlock, ProtocolError } from "@modelcontextprotocol/server";
import { type Answer, type Success, TOOL_RESULT } from "../../kernel/answer.js";
import type { Scope } from "../../kernel/authority/scope.js";
import type { CallOptions, Progress } from "../../kernel/context.js";
import { notesForModel, textForModel } from "../../kernel/dispatch/model-view.js";
import { GrammarError } from "../../kernel/errors.js";
import { type Json, type JsonObject, stringifyJson, textOf } from "../../kernel/json.js";
import { type Binary, isBinary } from "../../kernel/media.js";
import { withOwnNames } from "../../kernel/tools/schema.js";
import { ALLOWED_TOOL, allowedArguments } from "./allowed.js";
import type { McpDoorParts } from "./door.js";
import { INVALID_PARAMS, messageWithFix, type RequestId } from "./json-rpc.js";
import { listsOnlyItsTools } from "./listing.js";
import { withOwnLinks } from "./resources.js";

type ProgressNotice = {
  method: "notifications/progress";
  params: Progress & { progress: number; progressToken: RequestId };
};

export function callTool(
  parts: McpDoorParts,
  key: string,
  given: JsonObject,
  callOptions: CallOptions,
  allowed: Scope | undefined,
): Promise<CallToolResult> {
  const calling =
    allowed && key === ALLOWED_TOOL
      ? dispatchAllowed(parts, allowed, given, callOptions)
      : dispatchTool(parts, key, given, callOptions);
  return callOptions.keepInFlight?.(calling) ?? calling;
}

async function dispatchAllowed(
  parts: McpDoorParts,
  allowed: Scope,
  given: JsonObject,
  callOptions: CallOptions,
): Promise<CallToolResult> {
  const args = await allowedArguments(parts.directory, allowed, given);
  if (!(args instanceof GrammarError)) return dispatchTool(parts, "DISPATCH", args, callOptions);
  const failure = await parts.dispatcher.refuse(callOptions.caller, undefined, args, callOptions);
  return toolResult(failure, parts.limits.model_result_chars);
}

async function dispatchTool(
  parts: McpDoorParts,
  key: string,
  named: JsonObject,
  callOptions: CallOptions,
): Promise<CallToolResult> {
  const { directory, dispatcher, limits } = parts;
  const { caller } = callOptions;
  // The dispatcher meets the same fault, and reports it.
  const row = await directory.catalog.find(key.toUpperCase()).catch(() => undefined);
  const args = row ? withOwnNames(named, row.definition.input_schema["x-arg-order"]) : named;
  const answer = await dispatcher.dispatch({ key, args }, callOptions);
  // A tool that exists can fail with unknown_key too, as DISPATCH does, and that is for the model to read.
  if (!row && !answer.ok && answer.error === "unknown_key")
    throw new ProtocolError(INVALID_PARAMS, messageWithFix(answer), answer);
  const given = answer[TOOL_RESULT];
  if (!given) return toolResult(answer, limits.model_result_chars);
  // A client that is not shown RECEIPT_READ could not read on.
  const isCut = charsIn(given) > limits.model_result_chars && !(await listsOnlyItsTools(parts, caller));
  const result = relayed(given, answer, isCut ? limits.model_result_chars : undefined);
  return answer.ok
    ? { ...result, content: await withOwnLinks(directory, caller, answer.key, result.content) }
    : result;
}

export function progressSender(
  progressToken: RequestId | undefined,
  notify: (notice: ProgressNotice) => void,
): CallOptions["onProgress"] {
  if (progressToken === undefined) return undefined;
  let reached: number | undefined;
  return (update: Progress) => {
    // MCP requires a rising count, and each nested call starts its own.
    const { progress = (reached ?? 0) + 1 } = update;
    if (reached !== undefined && progress <= reached) return;
    reached = progress;
    notify({ method: "notifications/progress", params: { ...update, progress, progressToken } });
  };
}

/** Models' APIs refuse a whole conversation over an image of any other type. */
const VIEWABLE_IMAGE = /^image\/(?:png|jpeg|gif|webp)$/;

const textBlock = (text: string): ContentBlock => ({ type: "text", text });

/** Only an upstream's own result has `structuredContent`: clients that find it hide the text. */
function toolResult(answer: Answer, maxChars: number): CallToolResult {
  const media = answer.ok ? mediaBlocks(answer, maxChars) : undefined;
  return {
    content: [
      ...(media ?? [textBlock(textForModel(answer, maxChars))]),
      ...notesForModel(answer).map(textBlock),
    ],
    isError: !answer.ok,
    _meta: { receipt: answer.receipt },
  };
}

function charsIn(given: JsonObject): number {
  const { content = [], structuredContent = "" } = given as CallToolResult;
  if (content.length === 0) return stringifyJson(structuredContent).length;
  return content.reduce((sum, block) => sum + (textIn(block)?.length ?? 0), 0);
}

/** An upstream tool's result, unchanged unless its text is to be cut to `maxChars`. */
function relayed(given: JsonObject, answer: Answer, maxChars: number | undefined): CallToolResult {
  const { content: blocks = [], structuredContent, isError, _meta } = given as CallToolResult;
  const content = blocks.map(writable);
  const common = {
    isError: isError === true,
    _meta: Object.assign(withoutReserved(_meta), { receipt: answer.receipt }),
  };
  if (maxChars !== undefined) {
    const media = content.filter((block) => textIn(block) === undefined);
    return { ...common, content: [{ type: "text", text: textForModel(answer, maxChars) }, ...media] };
  }
  // The SDK cannot write a long integer, but text can hold it.
  if (holdsLongInteger(given.structuredContent))
    return { ...common, content: [...content, { type: "text", text: stringifyJson(structuredContent) }] };
  return { content, structuredContent, ...common };
}

/** The SDK cannot write a long integer in a block's `_meta`, and the client would get no answer at all. */
function writable<Part extends object>(part: Part): Part {
  const { _meta, resource } = part as { _meta?: JsonObject; resource?: JsonObject };
  return {
    ...part,
    ...(holdsLongInteger(_meta) && { _meta: withoutReserved(_meta) }),
    ...(resource && { resource: writable(resource) }),
  };
}

const textIn = (block: ContentBlock): string | undefined =>
  block.type === "text"
    ? block.text
    : block.type === "resource" && "text" in block.resource
      ? block.resource.text
      : undefined;

/** The protocol's own keys describe the upstream's connection, and not this one. A long integer goes as JSON text. */
const withoutReserved = (meta: object = {}): object =>
  Object.fromEntries(
    Object.entries(meta)
      .filter(([name]) => !name.startsWith("io.modelcontextprotocol/"))
      .map(([name, value]) => [name, holdsLongInteger(value) ? stringifyJson(value) : value]),
  );

const holdsLongInteger = (value: Json | undefined): boolean =>
  typeof value === "bigint" ||
  (typeof value === "object" && value !== null && Object.values(value).some(holdsLongInteger));

/** A block for a file, or for each item of a list that holds files. Undefined for any other result. */
function mediaBlocks({ result, receipt }: Success, maxChars: number): ContentBlock[] | undefined {
  const items = Array.isArray(result) ? result : [result];
  if (!items.some(isFile)) return undefined;
  const blocks = items.map(
    (item, index): ContentBlock =>
      isFile(item)
        ? fileBlock(item, `grammar://receipts/${receipt}/${index}`)
        : { type: "text", text: textOf(item) },
  );
  const chars = blocks.reduce((sum, block) => sum + (block.type === "text" ? block.text.length : 0), 0);
  return chars <= maxChars ? blocks : undefined;
}

/** An upstream's JSON may only resemble a file, and a block would then lose its other fields or be refused. */
function isFile(value: Json): value is Binary {
  return (
    isBinary(value) &&
    Object.keys(value).length === 2 &&
    Buffer.from(value.base64, "base64").toString("base64") === value.base64
  );
}

function fileBlock({ mime_type: mimeType, base64 }: Binary, uri: string): ContentBlock {
  if (VIEWABLE_IMAGE.test(mimeType)) return { type: "image", mimeType, data: base64 };
  if (mimeType.startsWith("audio/")) return { type: "audio", mimeType, data: base64 };
  return { type: "resource", resource: { uri, mimeType, blob: base64 } };
}

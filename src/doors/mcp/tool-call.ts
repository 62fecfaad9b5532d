import { type CallToolResult, ProtocolError } from "@modelcontextprotocol/server";
import type { CallOptions, Progress } from "../../kernel/context.js";
import type { JsonObject } from "../../kernel/json.js";
import { withOwnNames } from "../../kernel/tools/schema/names.js";
import { INVALID_PARAMS, messageWithFix, type RequestId } from "./json-rpc.js";
import type { McpDoorParts } from "./parts.js";
import { toolResult } from "./result.js";

export type ProgressNotice = {
  method: "notifications/progress";
  params: Progress & { progress: number; progressToken: RequestId };
};

export function callTool(
  parts: McpDoorParts,
  key: string,
  given: JsonObject,
  callOptions: CallOptions,
): Promise<CallToolResult> {
  const calling = dispatchTool(parts, key, given, callOptions);
  return callOptions.keepInFlight?.(calling) ?? calling;
}

async function dispatchTool(
  { directory, dispatcher, limits }: McpDoorParts,
  key: string,
  given: JsonObject,
  callOptions: CallOptions,
): Promise<CallToolResult> {
  // The dispatcher meets the same fault, and reports it.
  const row = await directory.catalog.find(key.toUpperCase()).catch(() => undefined);
  const args = row ? withOwnNames(given, row.definition.input_schema["x-arg-order"]) : given;
  const answer = await dispatcher.dispatch({ key, args }, callOptions);
  // A tool that exists can fail with unknown_key too, as DISPATCH does, and that is for the model to read.
  if (!row && !answer.ok && answer.error === "unknown_key")
    throw new ProtocolError(INVALID_PARAMS, messageWithFix(answer), answer);
  return toolResult(answer, limits.model_result_chars);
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

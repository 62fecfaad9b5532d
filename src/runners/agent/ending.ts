import type { LanguageModelV3GenerateResult } from "@ai-sdk/provider";
import { isJsonObject, type Json, type JsonObject } from "../../kernel/json.js";

/** How a model's turn ended. `reason` is the provider's own word. */
export interface Ending {
  kind: "finished" | "calls" | "malformed_call" | "length" | "context_full" | "broken";
  reason: string;
}

/**
 * The providers' own words, in lower case. The SDK's unified reasons will not do: it reads `pause_turn` as a stop,
 * and OpenAI's failed and cancelled responses too.
 */
const KINDS = new Map<string, Ending["kind"]>([
  ["stop", "finished"],
  ["end_turn", "finished"],
  ["stop_sequence", "finished"],
  ["completed", "finished"],
  // Together and Hugging Face's inference server
  ["eos", "finished"],
  ["eos_token", "finished"],
  ["tool_calls", "calls"],
  ["tool_use", "calls"],
  ["function_call", "calls"],
  ["malformed_function_call", "malformed_call"],
  ["model_context_window_exceeded", "context_full"],
]);

const objectsIn = (list: Json | undefined): JsonObject[] =>
  Array.isArray(list) ? list.filter(isJsonObject) : [];

/** An ending that is not known to be good, or none at all, is `broken`. */
export function endingOf({ finishReason, response }: LanguageModelV3GenerateResult): Ending {
  const { unified, raw } = finishReason;
  const body = (response?.body ?? {}) as JsonObject;
  // A gateway can report the model's failure in the choice, whatever reason it gives beside it.
  if (objectsIn(body.choices)[0]?.error) return { kind: "broken", reason: "error" };
  const reason = raw ?? statusOf(body) ?? "none given";
  const kind = KINDS.get(reason.toLowerCase());
  if (unified === "content-filter") return { kind: "broken", reason: kind ? "refusal" : reason };
  return { kind: kind ?? (unified === "length" ? "length" : "broken"), reason };
}

/** OpenAI's Responses API gives no reason for a turn that ended well, but a status, as does each of its items. */
function statusOf({ status, output }: JsonObject): string | undefined {
  if (!Array.isArray(output) || typeof status !== "string") return undefined;
  const hasBrokenItem = objectsIn(output).some((item) => item.status === "incomplete");
  return status === "completed" && hasBrokenItem ? "incomplete" : status;
}

import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3GenerateResult,
} from "@ai-sdk/provider";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject, listOr } from "../../kernel/json.js";
import type { Endpoint } from "./endpoint.js";
import { fetchFor, NO_KEY, type Transport } from "./transport.js";

export type ModelRequest = Pick<LanguageModelV3CallOptions, "prompt" | "tools" | "maxOutputTokens">;
export type AskModel = (request: ModelRequest) => Promise<LanguageModelV3GenerateResult>;

/** One model behind its AI SDK provider package, which is loaded on first use. */
export async function openModel(endpoint: Endpoint, transport: Transport): Promise<AskModel> {
  const model = await load(endpoint, fetchFor(endpoint, transport));
  const isOpenAi = endpoint.provider === "openai";
  return async ({ tools, ...request }) => {
    try {
      return await model.doGenerate({
        ...request,
        // Left to itself, OpenAI makes every optional argument required, and keeps the conversation.
        tools: isOpenAi ? tools?.map((tool) => ({ ...tool, strict: false })) : tools,
        providerOptions: isOpenAi ? { openai: { store: false } } : undefined,
      });
    } catch (error) {
      transport.signal.throwIfAborted();
      throw error instanceof GrammarError ? error : unreadable(endpoint);
    }
  };
}

async function load({ provider, model, url }: Endpoint, send: typeof fetch): Promise<LanguageModelV3> {
  const options = { baseURL: url, apiKey: NO_KEY, fetch: send };
  switch (provider) {
    case "anthropic":
      return (await import("@ai-sdk/anthropic")).createAnthropic(options)(model);
    case "openai":
      return (await import("@ai-sdk/openai")).createOpenAI(options).responses(model);
    case "google":
      return (await import("@ai-sdk/google")).createGoogleGenerativeAI(options)(model);
    default: {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      return createOpenAICompatible({ ...options, name: provider })(model);
    }
  }
}

const unreadable = ({ provider, url }: Endpoint): GrammarError =>
  new GrammarError(
    "upstream_error",
    `The answer from ${url} is not a model's answer in the format of ${provider}.`,
    "Ask the owner to check that the provider fits the address, which usually ends in /v1.",
    { ran: true },
  );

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

const objectsIn = (list: Json | undefined): JsonObject[] => listOr(list).filter(isJsonObject);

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

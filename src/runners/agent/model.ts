import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3GenerateResult,
} from "@ai-sdk/provider";
import { GrammarError } from "../../kernel/errors.js";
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

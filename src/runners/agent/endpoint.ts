import { GrammarError } from "../../kernel/errors.js";
import type { AgentPlan, Header } from "../../kernel/syntax/agent.js";
import type { ModelChoice, ModelSettings, Provider } from "../../kernel/syntax/model.js";
import { secretsOfSlots, slotsOfText } from "../../kernel/syntax/template.js";

interface Conventions {
  url?: string;
  key?: string;
  /** Where the key goes, if not after `Authorization: Bearer`. */
  keyHeader?: string;
}

const CONVENTIONS: Record<Provider, Conventions> = {
  anthropic: { url: "https://api.anthropic.com/v1", key: "ANTHROPIC_API_KEY", keyHeader: "x-api-key" },
  openai: { url: "https://api.openai.com/v1", key: "OPENAI_API_KEY" },
  google: {
    url: "https://generativelanguage.googleapis.com/v1beta",
    key: "GEMINI_API_KEY",
    keyHeader: "x-goog-api-key",
  },
  ollama: { url: "http://127.0.0.1:11434/v1" },
  "openai-compatible": {},
};

/** A model, where it is served, and the headers that carry its key. */
export interface Endpoint extends Pick<ModelChoice, "provider" | "model" | "calls"> {
  url: string;
  headers: Header[];
  secretNames: string[];
}

/** The row's own choices win over the server's, and those over the provider's. Gives what is missing as an error. */
export function endpointOf(agent: AgentPlan, settings: ModelSettings): Endpoint | GrammarError {
  const choice = agent.model ?? settings.defaultModel;
  if (!choice) {
    return new GrammarError(
      "unavailable",
      "This server has no default model.",
      "Ask the owner to set --model provider/model (or GRAMMAR_MODEL), such as --model ollama/llama3.2.",
    );
  }
  const { provider, model, calls } = choice;
  const usual = CONVENTIONS[provider];
  const url = (choice.url ?? settings.urls[provider] ?? usual.url)?.replace(/\/+$/, "");
  if (!url) {
    return new GrammarError(
      "unavailable",
      `No address is set for ${provider}/${model}.`,
      `Ask the owner to add url=https://host/v1 after the model, or to start the server with --model-url ${provider}=URL.`,
    );
  }
  const secret = agent.key ?? choice.key ?? (agent.headers.length === 0 ? usual.key : undefined);
  const headers = secret ? [keyHeader(usual, secret), ...agent.headers] : agent.headers;
  const secretNames = secretsOfSlots(headers.flatMap(({ value }) => slotsOfText(value)));
  return { provider, model, calls, url, headers, secretNames };
}

const keyHeader = ({ keyHeader: header }: Conventions, secret: string): Header =>
  header ? { header, value: [{ secret }] } : { header: "authorization", value: ["Bearer ", { secret }] };

import { GrammarError, quoted } from "../errors.js";
import { parseAuth } from "./auth.js";
import { type DocBlock, oneLine } from "./doc-block.js";
import { type ModelChoice, parseModel } from "./model.js";
import { slotsOfText, type TextTemplate } from "./template.js";

type Prompt = (string | { article: string })[];
/**
 * @reference format Agent rows
 * Only the owner writes a row of `type: agent`. The text after its documentation block is the system prompt, where
 * `{{article:slug}}` includes an article. Its arguments are the user's message, and never enter the system prompt. A
 * `# TOOLS:` line in the block has its scope terms: `read` by default, or `none`. `timeout_ms` defaults to 300,000, and
 * `shape: true` shows the request without sending it.
 *
 * `target` is `default`, for the server's `--model`, or `provider/model`:
 *
 * | Provider | API | Vault name |
 * |---|---|---|
 * | `anthropic` | Messages | `ANTHROPIC_API_KEY` |
 * | `openai` | Responses, with `store: false` | `OPENAI_API_KEY` |
 * | `google` | `generateContent` | `GEMINI_API_KEY` |
 * | `ollama`, `openai-compatible` | Chat Completions | none |
 *
 * A provider is reached at its usual address, which for `ollama` is `http://127.0.0.1:11434/v1`. `openai-compatible`
 * has none. A model may be followed by `url=ADDRESS`, `key=VAULT_NAME`, and `calls=tags` or `calls=native`. By default,
 * a model that takes no tools moves to tags. `auth` can also name the key, as `bearer:VAR` or `headers:{…}`. Keys never
 * come from the environment.
 *
 * **The loop.** The model gets an MCP client's tools, and its calls run in order, each with a receipt. Tags in its text
 * run only if it made no native call, and never within `[REPLY]` or a leading `<think>`. Failures go back to the model.
 * A turn with no calls ends the loop, with the text in `[REPLY]…[/REPLY]` or else all of it. A refusal or unknown
 * ending fails the call, and that turn's calls do not run. Statuses 408, 409, 429 and 5xx are retried, unless the quota
 * is spent or the wait exceeds a minute. The receipt has `usage: {model, turns, input_tokens, output_tokens}`, with
 * `estimated` if the provider counts none.
 *
 * **Authority.** Each call must be within both TOOLS and the caller's scope. Search, `DISPATCH` and `RECEIPT_READ` come
 * free, so an agent that the owner calls can read any receipt whose id it learns. Other `TOKEN_` and `RECEIPT_` rows
 * are out of reach, though it may wait for an approval with `RECEIPT_WAIT`. The agent's own call is held only if a
 * scope term in `approve` matches it.
 *
 * **Prompt injection.** Results are framed by `<<<DATA id …>>>` and `<<<END id>>>`, with a random id, and a tag that
 * repeats one from a result does not run, unless it is a `read` row's own example. A model can still be talked into a
 * call, and then only scope holds it. `read` includes `HTTP_FETCH`, whose address can carry data out.
 */

export type Header = { header: string; value: TextTemplate };

export interface AgentPlan {
  /** Absent for the server's default. */
  model?: ModelChoice;
  /** The vault name from `bearer:VAR`, which is sent as the provider expects a key. */
  key?: string;
  headers: Header[];
  /** The terms of its scope. With none, it calls nothing. */
  tools: string[];
  prompt: Prompt;
}

export const DEFAULT_MODEL = "default";

export function parseAgent(target: string, auth: string | null, block: DocBlock): AgentPlan {
  return {
    model: target === DEFAULT_MODEL || target === "" ? undefined : parseModel(target),
    ...parseCredentials(auth),
    tools: parseTools(oneLine(block.labels.TOOLS)),
    prompt: parsePrompt(block.rest),
  };
}

function parseCredentials(auth: string | null): Pick<AgentPlan, "key" | "headers"> {
  const headers = parseAuth(auth).map((credential) => {
    if ("header" in credential && slotsOfText(credential.value).every((slot) => "secret" in slot))
      return credential;
    throw new GrammarError(
      "invalid_row",
      "An agent's auth can only put vault variables in headers.",
      'Write bearer:VAR or headers:{"X-Key":"$VAR"}.',
    );
  });
  const key = /^bearer:\s*\$?(\w+)\s*$/im.exec(auth ?? "")?.[1];
  return { key, headers: headers.filter(({ header }) => !key || header !== "authorization") };
}

/** Terms may be parted by commas as well as spaces, and the line may end like a sentence. */
function parseTools(line: string): string[] {
  const terms = line
    .replace(/\.$/, "")
    .replace(/,\s*(?=read\b|act\b|[a-z]+:)/g, " ")
    .replace(/,\s+/g, ",")
    .split(/\s+/)
    .filter(Boolean);
  if (terms.some((term) => /^article:/i.test(term))) {
    throw new GrammarError(
      "invalid_row",
      "TOOLS cannot hold an agent to one article.",
      "Leave article: out, and call the agent with a token that has that scope.",
    );
  }
  if (terms.length === 0) return ["read"];
  return terms.join(" ").toLowerCase() === "none" ? [] : terms;
}

function parsePrompt(text: string): Prompt {
  return text.split(/\{\{ ?article:([^{}]*)\}\}/).map((part, index) => {
    if (index % 2 === 0) return part;
    if (/^[a-z0-9][a-z0-9-]*$/.test(part.trim())) return { article: part.trim() };
    throw new GrammarError(
      "invalid_row",
      `${quoted(part)} is not an article's slug.`,
      "Write {{article:slug}}, with lower-case letters, digits and dashes.",
    );
  });
}

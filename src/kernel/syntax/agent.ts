import { SLUG, termsIn } from "../authority/scope.js";
import { GrammarError, quoted } from "../errors.js";
import { parseAuth } from "./auth.js";
import { type DocBlock, oneLine } from "./doc-block.js";
import { type ModelChoice, parseModel } from "./model.js";
import { slotsOfText, type TextTemplate } from "./template.js";

type Prompt = (string | { article: string })[];
/**
 * @reference format Agent rows
 * Only the owner writes a row of `type: agent`, because it spends the vault's model keys. The text after its
 * documentation block is the system prompt, where `{{article:slug}}` includes an article, read on every call. Its
 * arguments are the user's message (the text itself if there is one, or else a JSON object), and never enter the system
 * prompt. A `# TOOLS:` line in the block gives the [scope terms](formats.md#scope-terms) that it may use. The default
 * is `read`, and with `none` it calls nothing. `timeout_ms` defaults to 300,000, and `shape: true` shows the request
 * without sending it.
 *
 * ```yaml
 * key: SUPPORT
 * type: agent
 * target: openai/gpt-5
 * content: |
 *   # WHAT: Answer a customer's question about their orders.
 *   # WHEN_TO_USE: a customer writes in.
 *   # ARGS: $1 = question - the customer's words.
 *   # EX: [SUPPORT]Where is order 1042?[/SUPPORT]
 *   # TESTS: an answer that names the order.
 *   # TOOLS: pfx:SHOP_GET_ row:EMAIL_SEND
 *
 *   You answer for the shop. Look the order up before you say anything about it.
 * ```
 *
 * `target` is `default`, for the server's `--model`, or `provider/model`:
 *
 * | Provider | API | Address | Vault name |
 * |---|---|---|---|
 * | `anthropic` | Messages | `https://api.anthropic.com/v1` | `ANTHROPIC_API_KEY` |
 * | `openai` | Responses, with `store: false` | `https://api.openai.com/v1` | `OPENAI_API_KEY` |
 * | `google` | `generateContent` | `https://generativelanguage.googleapis.com/v1beta` | `GEMINI_API_KEY` |
 * | `ollama` | Chat Completions | `http://127.0.0.1:11434/v1` | none |
 * | `openai-compatible` | Chat Completions | none | none |
 *
 * A model may be followed by `url=ADDRESS`, `key=VAULT_NAME`, and `calls=tags` or `calls=native`, as in
 * `openai-compatible/qwen3 url=http://127.0.0.1:8080/v1 calls=tags`. By default the model is offered tools, and is
 * asked to write tags instead if its provider says that it takes none. `auth` can also name the key, as `bearer:VAR` or
 * `headers:{…}`. Keys never come from the environment.
 *
 * **The loop.** The model gets an MCP client's tools, and its calls run in order, each with a receipt. Tags in its text
 * run only if it made no native call, and never within `[REPLY]` or a leading `<think>`. Failures go back to the model.
 * A turn with no calls ends the loop, with the text in `[REPLY]…[/REPLY]` or else all of it. A refusal or unknown
 * ending fails the call, and that turn's calls do not run. The receipt has `usage: {model, turns, input_tokens,
 * output_tokens}`, with `estimated` if the provider counts none. `agent_tokens` is checked between turns, so a call can
 * pass it.
 *
 * **Retries.** Statuses 408, 409, 429 and 5xx are retried up to `model_retries` times. The wait is the provider's
 * `Retry-After` or `retryDelay`, and otherwise doubles from half a second. A spent credit or daily quota, or a wait of
 * over a minute, fails at once.
 *
 * **Authority.** Each call must be within both TOOLS and the caller's scope. Search, `DISPATCH` and `RECEIPT_READ` are
 * always allowed. An agent that the owner calls can therefore read any receipt whose id it learns, so call an agent
 * that you distrust with a token. `TOKEN_`, `SESSION_` and other `RECEIPT_` rows are out of reach, though it may wait
 * for an approval with `RECEIPT_WAIT`. An agent can call itself only if TOOLS names it. `--approve write` holds the writes
 * that an agent makes, and not the call of the agent itself, which is held only if a scope term in `approve` matches
 * it.
 *
 * **Prompt injection.** Results are framed by `<<<DATA id …>>>` and `<<<END id>>>`, with a random id, and a tag that
 * repeats one from a result does not run, unless it is a `read` row's own example. A model can still be talked into a
 * call, and then only its scope stops it. `read` includes `HTTP_FETCH`, whose address can carry data out.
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
  const terms = termsIn(line.replace(/\.$/, "").replace(/,\s*(?=read\b|act\b|[a-z]+:)/g, " "));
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
    if (SLUG.test(part.trim())) return { article: part.trim() };
    throw new GrammarError(
      "invalid_row",
      `${quoted(part)} is not an article's slug.`,
      "Write {{article:slug}}, with lower-case letters, digits and dashes.",
    );
  });
}

import { narrowed } from "../../kernel/authority/narrowed.js";
import { Scope } from "../../kernel/authority/scope.js";
import type { Caller } from "../../kernel/caller.js";
import type { CallContext } from "../../kernel/context.js";
import type { PreparedCall } from "../../kernel/dispatch/runner.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Host } from "../../kernel/host/host.js";
import type { JsonObject } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { grammarFor, markdownOf } from "../../kernel/rows/grammar.js";
import type { Row } from "../../kernel/rows/row.js";
import type { AgentPlan } from "../../kernel/syntax/agent.js";
import type { ModelSettings } from "../../kernel/syntax/model.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { Budget } from "./budget.js";
import { Conversation } from "./conversation.js";
import { type Endpoint, endpointOf } from "./endpoint.js";
import { openModel } from "./model.js";
import type { ReadArticle } from "./prompt.js";
import { firstMessage, workingRules } from "./prompt.js";
import { Toolbox } from "./toolbox.js";
import { keyHeaders } from "./transport.js";

export interface AgentParts {
  directory: Directory;
  host: Host;
  limits: Limits;
  models: ModelSettings;
  readArticle: ReadArticle;
}

export function agentCall(row: Row, agent: AgentPlan, args: JsonObject, parts: AgentParts): PreparedCall {
  const { directory, host, limits, models, readArticle } = parts;
  const found = endpointOf(agent, models);
  const known = found instanceof GrammarError ? undefined : found;
  const message = firstMessage(args, row.definition.input_schema["x-arg-order"]);

  async function run(endpoint: Endpoint, secrets: Secrets, context: CallContext): Promise<string> {
    const pieces = agent.prompt.map((part) =>
      typeof part === "string" ? part : readArticle(part.article, row.author, context),
    );
    const prompt = (await Promise.all(pieces)).join("");
    const caller = agent.tools.length > 0 ? limitedToTools(context.caller, row, agent) : undefined;
    const grammar = caller && markdownOf(await grammarFor(directory, caller, limits));
    const budget = new Budget(nameOf(endpoint), context, limits);
    const { signal } = budget;
    const toolbox = caller && new Toolbox(parts, context, caller, signal);
    // A flow or another agent may hand on a result as the message, so tags in it are only data.
    if (context.parent) toolbox?.seen.addText(message);
    try {
      const ask = await openModel(endpoint, {
        send: host.sendRequest,
        secrets,
        signal,
        limits,
        retries: limits.model_retries,
        onWait: (message) => context.progress({ message }),
      });
      return await new Conversation({
        ask,
        budget,
        limits,
        caller: context.caller,
        offload: context.offload,
        calls: endpoint.calls,
        toolbox,
        systemPrompt: (calls) => (grammar ? `${prompt}\n\n${workingRules(grammar, calls)}`.trim() : prompt),
      }).run(message);
    } catch (error) {
      throw error instanceof GrammarError ? error.withDetails({ ran: budget.hasSpent }) : error;
    } finally {
      budget.close();
    }
  }

  return {
    reachesOutside: true,
    // Nobody can say beforehand what it will call, so each of its calls waits for approval in its place.
    approvalEffect: "read",
    secretNames: known?.secretNames,
    secretsHost: known && new URL(known.url).host,
    shape: () => ({
      model: known ? nameOf(known) : null,
      url: known?.url,
      headers: known && keyHeaders(known),
      tools: agent.tools,
      prompt: row.block.rest,
      message,
    }),
    withSecrets(secrets) {
      if (found instanceof GrammarError) throw found;
      secrets.requireAllowedAt(new URL(found.url));
      return (context) => run(found, secrets, context);
    },
  };
}

const nameOf = ({ provider, model }: Endpoint): string => `${provider}/${model}`;

/** An agent's best match for any request is often itself, so it reaches itself only by name. */
function limitedToTools(caller: Caller, { definition: { key } }: Row, { tools }: AgentPlan): Caller {
  const scope = new Scope(tools);
  return narrowed(caller, (other) => (other.key === key ? scope.named.has(key) : scope.reaches(other)));
}

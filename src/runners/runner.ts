import type { Runner } from "../kernel/dispatch/runner.js";
import { GrammarError } from "../kernel/errors.js";
import type { Executors } from "../kernel/host/executor.js";
import type { ModelSettings } from "../kernel/syntax/model.js";
import { type Plan, secretsOfPlan } from "../kernel/syntax/plan.js";
import { type AgentParts, agentCall } from "./agent/call.js";
import { endpointOf } from "./agent/endpoint.js";
import { programCall } from "./exec.js";
import { type FlowParts, flowCall } from "./flow/call.js";
import { functionCall } from "./fn.js";
import { httpCall } from "./http/call.js";
import { toolCall } from "./mcp/call.js";
import type { Upstreams } from "./mcp/upstreams.js";
import { scriptCall } from "./script/call.js";
import type { Scripts } from "./script/run.js";

export function createRunner(
  parts: FlowParts & AgentParts & { upstreams: Upstreams; executors: Executors; scripts: Scripts },
): Runner {
  const { host, limits } = parts;
  const { functions } = parts.directory;
  return (row, args) => {
    const { plan } = row;
    switch (plan.kind) {
      case "fn":
        return functionCall(row, plan, args, functions, limits);
      case "exec":
        return programCall(row, plan.command, args, parts.executors, limits);
      case "script":
        return scriptCall(row, plan.code, args, parts.scripts);
      case "flow":
        return flowCall(row, plan.flow, args, parts);
      case "agent":
        return agentCall(row, plan.agent, args, parts);
      case "mcp":
        return toolCall(row, plan.server, args, parts.upstreams, limits);
      case "http":
        return httpCall(row, plan.request, args, host, limits);
    }
  };
}

/** The secrets that a call opens before it runs. An agent's are those of the model that it would ask. */
export function secretsUsedBy(plan: Plan, models: ModelSettings): string[] {
  if (plan.kind !== "agent") return secretsOfPlan(plan);
  const endpoint = endpointOf(plan.agent, models);
  return endpoint instanceof GrammarError ? [] : endpoint.secretNames;
}

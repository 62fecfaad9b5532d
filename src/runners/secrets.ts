import { GrammarError } from "../kernel/errors.js";
import type { ModelSettings } from "../kernel/syntax/agent/model.js";
import { type Plan, secretsOfPlan } from "../kernel/syntax/plan.js";
import { endpointOf } from "./agent/endpoint.js";

/** The secrets that a call opens before it runs. An agent's are those of the model that it would ask. */
export function secretsUsedBy(plan: Plan, models: ModelSettings): string[] {
  if (plan.kind !== "agent") return secretsOfPlan(plan);
  const endpoint = endpointOf(plan.agent, models);
  return endpoint instanceof GrammarError ? [] : endpoint.secretNames;
}

import type { Host } from "../core/host.js";
import type { Limits } from "../core/limits.js";
import type { Functions } from "../directory/define.js";
import type { Runner } from "../dispatch/runner.js";
import { programCall } from "./exec.js";
import { functionCall } from "./fn.js";
import { httpCall } from "./http/call.js";

export function createRunner(functions: Functions, host: Host, limits: Limits): Runner {
  return (row, args) => {
    const { plan } = row;
    switch (plan.kind) {
      case "fn":
        return functionCall(row, plan, args, functions, limits);
      case "exec":
        return programCall(row, plan.command, args, host, limits);
      case "http":
        return httpCall(row, plan.request, args, host, limits);
    }
  };
}

import { capability } from "../../kernel/capability.js";
import type { Services } from "../../services.js";

export const sandboxCapability = ({ host, directory }: Services) =>
  capability({
    key: "GRAMMAR_SANDBOX",
    what: "Tell whether the processes that this server starts are confined.",
    whenToUse: "a command or an MCP server was refused, or a run must learn which folders to hide.",
    args: {},
    example: "",
    tests: [
      "on, off or unavailable, and the paths that are hidden and allowed.",
      "expect type(state) == 'string'",
    ],
    effect: "read",
    ontology: "diagnostics",
    tier: "deep",
    // A run needs it, whatever else its token's scope names.
    access: "tokens",
    async run(_, { caller }) {
      const status = await host.sandboxStatus();
      const lease = await directory.catalog.find("WORK_LEASE");
      const runsWorkers = caller.kind === "owner" || (lease && caller.mayCall(lease.definition));
      return runsWorkers ? status : { ...status, fix: null, hidden: [], allowed: [] };
    },
  });

import { join } from "node:path";
import type { Json } from "../../../kernel/json.js";
import { objectOr } from "../../../kernel/json.js";
import { type Agent, LEASE_SERVER, sumOf, textOf } from "./agent.js";

/** Cached and reasoning tokens are already among these. */
const tokensOf = (usage: Json | undefined): number =>
  sumOf(objectOr(usage).input_tokens, objectOr(usage).output_tokens);

export const codex: Agent = {
  title: "Codex",
  reportsCost: false,
  folders: (env, ownersHome) => [
    {
      path: env.CODEX_HOME || join(ownersHome, ".codex"),
      copy: "codex",
      settings: /^(?:.+\.)?config\.toml$/,
      login: /^auth\.json$/,
      shared: /\.md$|^(?:\.env|agents|packages|rules|skills)$/,
    },
  ],
  variables: (home) => ({ CODEX_HOME: join(home, "codex") }),
  launch: ({ url }) => ({
    // Its own sandbox has no network, and macOS would not start it inside ours.
    args: ["exec", "--json", "--skip-git-repo-check"],
    settings: {
      "codex/config.toml": {
        sandbox_mode: "danger-full-access",
        approval_policy: "never",
        // These are the MCP servers of the user's ChatGPT account.
        features: { apps: false },
        mcp_servers: {
          [LEASE_SERVER]: {
            url,
            bearer_token_env_var: "GRAMMAR_TOKEN",
            default_tools_approval_mode: "approve",
            // Otherwise it begins without a server that is slow to answer.
            required: true,
          },
        },
      },
    },
  }),
  sessions: "codex/sessions",
  read(event) {
    if (event.type === "turn.completed") return { total: { tokens: tokensOf(event.usage) } };
    if (event.type === "turn.failed") return { failure: textOf(objectOr(event.error).message) };
    const { total_token_usage } = objectOr(objectOr(event.payload).info);
    return total_token_usage ? { part: { id: "session", tokens: tokensOf(total_token_usage) } } : undefined;
  },
};

import { join } from "node:path";
import { objectOr } from "../../../kernel/json.js";
import { type Agent, LEASE_SERVER, sumOf, textOf } from "./agent.js";

export const gemini: Agent = {
  title: "Gemini CLI",
  reportsCost: false,
  folders: (env, ownersHome) => [
    {
      path: join(env.GEMINI_CLI_HOME || ownersHome, ".gemini"),
      copy: "gemini/.gemini",
      settings: /^settings\.json$/,
      login: /^oauth_creds\.json$/,
      shared: /\.md$|^(?:\.env|agents|gemini-credentials\.json|hooks|policies|skills)$/,
    },
  ],
  variables: (home) => ({ GEMINI_CLI_HOME: join(home, "gemini") }),
  launch: ({ url }) => ({
    args: [
      ...["--allowed-mcp-server-names", LEASE_SERVER],
      ...["--approval-mode", "yolo", "--output-format", "stream-json"],
    ],
    // Each task's folder is new to it. Its own sandbox needs a container daemon, which ours keeps out of reach.
    env: { GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_SANDBOX: "false" },
    settings: {
      "gemini/.gemini/settings.json": {
        mcpServers: { [LEASE_SERVER]: { httpUrl: url, headers: { Authorization: "Bearer $GRAMMAR_TOKEN" } } },
      },
    },
  }),
  sessions: "gemini/.gemini/tmp",
  read(event) {
    if (event.type === "gemini" && event.tokens)
      return { part: { id: textOf(event.id), tokens: sumOf(objectOr(event.tokens).total) } };
    if (event.type !== "result") return undefined;
    return {
      total: { tokens: sumOf(objectOr(event.stats).total_tokens) },
      failure: event.status === "error" ? textOf(objectOr(event.error).message ?? "error") : undefined,
    };
  },
};

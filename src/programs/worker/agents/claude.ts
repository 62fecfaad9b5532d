import { join } from "node:path";
import { objectOr } from "../../../kernel/json.js";
import { type Agent, sumOf, textOf } from "./agent.js";

/** `bypassPermissions` would be shorter, but root may not use it and an organization can forbid it. */
const TOOLS = "Bash,Monitor,Read,Edit,Write,NotebookEdit,Skill,WebFetch,WebSearch,mcp__grammar";

export const claude: Agent = {
  title: "Claude Code",
  reportsCost: true,
  folders(env, ownersHome) {
    const path = env.CLAUDE_CONFIG_DIR || join(ownersHome, ".claude");
    return [
      {
        path,
        copy: "claude",
        settings: /^settings\.json$/,
        shared: /\.(?:md|sh)$|^(?:agents|commands|hooks|local|output-styles|rules|skills)$/,
      },
      { path: env.CLAUDE_SECURESTORAGE_CONFIG_DIR || path, copy: "claude", login: /^\.credentials\.json$/ },
      { path: env.CLAUDE_CONFIG_DIR || ownersHome, copy: "claude", settings: /^\.claude\.json$/ },
    ];
  },
  variables: (home, env) => ({
    CLAUDE_CONFIG_DIR: join(home, "claude"),
    // On macOS the login is in the keychain, under a name that is made from the owner's folder.
    CLAUDE_SECURESTORAGE_CONFIG_DIR:
      process.platform === "darwin"
        ? (env.CLAUDE_SECURESTORAGE_CONFIG_DIR ?? env.CLAUDE_CONFIG_DIR ?? "")
        : join(home, "claude"),
  }),
  launch: ({ mcpConfig, costLeft }) => ({
    args: [
      ...["--mcp-config", mcpConfig, "--strict-mcp-config"],
      ...["--allowedTools", TOOLS, "--permission-mode", "acceptEdits"],
      // It tells its cost only as it ends, so it must stop itself.
      ...(costLeft === undefined ? [] : ["--max-budget-usd", String(costLeft)]),
      ...["--print", "--output-format", "stream-json", "--verbose"],
    ],
  }),
  read(event) {
    if (event.type === "assistant") {
      const { id, usage } = objectOr(event.message);
      const used = objectOr(usage);
      const cached = sumOf(used.cache_creation_input_tokens, used.cache_read_input_tokens);
      return { part: { id: textOf(id), tokens: sumOf(used.input_tokens, used.output_tokens, cached) } };
    }
    if (event.type !== "result") return undefined;
    const counts = Object.values(objectOr(event.modelUsage))
      .map(objectOr)
      .flatMap((used) => [
        used.inputTokens,
        used.outputTokens,
        used.cacheReadInputTokens,
        used.cacheCreationInputTokens,
      ]);
    return {
      total: { tokens: sumOf(...counts), cost: sumOf(event.total_cost_usd) },
      failure: event.is_error ? textOf(event.api_error_status, event.result ?? event.subtype) : undefined,
    };
  },
};

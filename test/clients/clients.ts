import { stringify as toml } from "smol-toml";

const KEY = "made-up-key";

/**
 * How each real program is pointed at the scripted model: its variables, its files by their paths in the home
 * folder, and the command that answers one prompt with its tools allowed.
 */
export const CLIENTS = {
  claude: {
    env: (url) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: KEY,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
      // Otherwise it offers the model no MCP tool until the model has searched for it.
      ENABLE_TOOL_SEARCH: "false",
      // On a busy machine it would otherwise ask the model before our entry has started.
      CLAUDE_CODE_MCP_STARTUP_WAIT_MS: "60000",
      MCP_CONNECT_TIMEOUT_MS: "60000",
    }),
    files: () => ({}),
    ask: (prompt) => ["claude", "-p", prompt, "--allowedTools", "Bash,mcp__grammar"],
  },
  codex: {
    env: () => ({ SCRIPTED_KEY: KEY }),
    files: (url) => ({
      ".codex/config.toml": toml({
        model: "scripted",
        model_provider: "scripted",
        check_for_update_on_startup: false,
        analytics: { enabled: false },
        model_providers: {
          scripted: {
            name: "Scripted",
            base_url: `${url}/v1`,
            env_key: "SCRIPTED_KEY",
            wire_api: "responses",
          },
        },
      }),
    }),
    ask: (prompt) => ["codex", "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", prompt],
  },
  gemini: {
    env: (url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: KEY }),
    files: () => ({
      ".gemini/settings.json": JSON.stringify({
        security: { auth: { selectedType: "gemini-api-key" } },
        model: { name: "gemini-2.5-pro" },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
      }),
    }),
    ask: (prompt) => ["gemini", "--skip-trust", "--approval-mode", "yolo", "-p", prompt],
  },
  opencode: {
    env: () => ({
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
    }),
    files: (url) => ({
      ".config/opencode/opencode.json": JSON.stringify({
        $schema: "https://opencode.ai/config.json",
        model: "scripted/scripted",
        provider: {
          scripted: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: KEY },
            models: { scripted: { cost: { input: 3, output: 15 } } },
          },
        },
      }),
    }),
    ask: (prompt) => ["opencode", "run", "--auto", prompt],
  },
};

import { join } from "node:path";
import { type Json, type JsonObject, objectOr } from "../../../kernel/json.js";
import type { Computer } from "../clients/clients.js";
import { valueChange } from "../clients/settings-change.js";
import {
  filesIn,
  foldersDownTo,
  hookRules,
  keysIn,
  type Layer,
  layersOf,
  partsOf,
  redefinedIn,
} from "./layers.js";
import type { ClientRules, Rule } from "./rule.js";

const folderOf = ({ env, home }: Computer): string => env.CODEX_HOME || join(home, ".codex");
const userFile = (computer: Computer): string => join(folderOf(computer), "config.toml");
const toolName = (server: string, tool: string): string => `mcp__${server}__${tool}`;

/** With no rule, Codex asks only about tools that may destroy something or reach the outside. */
const isHarmless = ({ readOnlyHint, destructiveHint, openWorldHint }: JsonObject): boolean =>
  destructiveHint !== true &&
  (readOnlyHint === true || (destructiveHint === false && openWorldHint === false));

export const codex: ClientRules = {
  toolName,
  projects: (computer) => keysIn(partsOf(layersOf(userFile(computer)), "projects")),
  read(computer, project) {
    const { env, platform } = computer;
    const system =
      platform === "win32" ? join(env.ProgramData || "C:\\ProgramData", "OpenAI", "Codex") : "/etc/codex";
    const folders = [
      system,
      folderOf(computer),
      ...foldersDownTo(project).map((each) => join(each, ".codex")),
    ];
    const named = (name: string): Layer[] => layersOf(...folders.map((folder) => join(folder, name)));
    const active = [...named("config.toml"), ...named("managed_config.toml")];
    const profiles = [
      ...layersOf(...filesIn(folderOf(computer), ".config.toml")),
      ...keysIn(partsOf(active, "profiles")).flatMap((name) => partsOf(active, "profiles", name)),
    ];
    const required = partsOf(layersOf(join(system, "requirements.toml")), "mcp_servers");
    return {
      rules: [
        ...partsOf(active, "mcp_servers").toReversed().flatMap(approvalsIn),
        { decision: "allow", pattern: "*", hints: isHarmless },
      ],
      special: [
        ...hookRules([...active, ...named("hooks.json")], ["PreToolUse", "PostToolUse", "PermissionRequest"]),
        ...required.map(({ file }) => ({ pattern: "*", file, what: "a list of the servers that may run" })),
      ],
      // Codex merges the layers' entries field by field, so a part of one cannot be left behind.
      offIn: (server) =>
        required.find(({ settings }) => !Object.hasOwn(settings, server.name))?.file ??
        redefinedIn(partsOf([...active, ...profiles], "mcp_servers"), server),
    };
  },
  allow(_computer, { tools, keys, isWhole }, { default_tools_approval_mode: earlier, ...entry }) {
    const each = [...tools, ...keys].map((tool) => [tool, { approval_mode: "approve" }]);
    const mode = isWhole ? "approve" : earlier === "approve" ? undefined : earlier;
    return {
      entry: {
        ...entry,
        ...(mode && { default_tools_approval_mode: mode }),
        tools: { ...Object.fromEntries(each), ...objectOr(entry.tools) },
      },
      changes: [],
    };
  },
  /** Only a permission profile can deny reading, and making one would replace the user's sandbox mode. */
  denyReading: (computer, folder) =>
    keysIn(partsOf(layersOf(userFile(computer)), "permissions")).map((profile) =>
      valueChange(userFile(computer), () => [
        ["permissions", profile, "filesystem", folder],
        { ".": "deny" },
      ]),
    ),
};

const approvalsIn = ({ file, settings }: Layer): Rule[] =>
  Object.entries(settings).flatMap(([server, value]) => {
    const { tools, default_tools_approval_mode } = objectOr(value);
    const modes = Object.entries(objectOr(tools)).map(
      ([tool, each]) => [tool, objectOr(each).approval_mode] as const,
    );
    return [...modes, ["*", default_tools_approval_mode] as const].flatMap(([tool, mode]) =>
      rulesOfMode(mode).map((rule) => ({ ...rule, server, file, pattern: toolName(server, tool) })),
    );
  });

function rulesOfMode(mode: Json | undefined): Pick<Rule, "decision" | "hints">[] {
  if (mode === undefined) return [];
  if (mode === "approve") return [{ decision: "allow" }];
  if (mode === "auto") return [{ decision: "allow", hints: isHarmless }, { decision: "prompt" }];
  if (mode !== "writes") return [{ decision: "ask" }];
  return [{ decision: "allow", hints: ({ readOnlyHint }) => readOnlyHint === true }, { decision: "prompt" }];
}

import { dirname, join, resolve } from "node:path";
import { type JsonObject, objectOr, stringsOf, textOf } from "../../../kernel/json.js";
import type { Computer } from "../clients/clients.js";
import { valueAt } from "../clients/config.js";
import { ownTomlFile } from "../clients/settings-change.js";
import {
  agentRules,
  filesIn,
  hookRules,
  keysIn,
  type Layer,
  layersOf,
  partsOf,
  replacedIn,
  tablesIn,
  textsAt,
} from "./layers.js";
import { type ClientRules, type Decision, escaped, type Rule, type SpecialRule } from "./rule.js";

const folderOf = ({ env, home }: Computer): string => join(env.GEMINI_CLI_HOME || home, ".gemini");

const SYSTEM: Partial<Record<NodeJS.Platform, string>> = {
  darwin: "/Library/Application Support/GeminiCli",
  win32: "C:\\ProgramData\\gemini-cli",
};

/** Where the rules of the user's and the administrator's policy files start. Each file's own priority is added. */
const [USER_TIER, ADMIN_TIER] = [4000, 5000];
const WORKING_MODES = ["default", "autoEdit", "yolo"];
const READING_TOOLS = "read_file read_many_files list_directory glob grep_search run_shell_command";

type Ranked = Rule & { priority: number };

function toolName(server: string, tool: string): string {
  const name = `${server}_${tool}`.replace(/^(?!mcp_)/, "mcp_").replace(/[^\w.:-]/g, "_");
  return name.length > 63 ? `${name.slice(0, 30)}...${name.slice(-30)}` : name;
}

const allOf = (server: string): Pick<Rule, "pattern" | "server"> =>
  server === "*" ? { pattern: "*" } : { pattern: `${toolName(server, "")}*`, server };

export const gemini: ClientRules = {
  toolName,
  projects: (computer) => [
    ...keysIn(layersOf(join(folderOf(computer), "trustedFolders.json"))),
    ...keysIn(partsOf(layersOf(join(folderOf(computer), "projects.json")), "projects")),
  ],
  read(computer, project) {
    const { env, home, platform } = computer;
    const system = SYSTEM[platform] ?? "/etc/gemini-cli";
    const systemFile = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(system, "settings.json");
    const folders = [folderOf(computer), ...(project ? [join(project, ".gemini")] : [])];
    const layers = layersOf(
      env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(systemFile), "system-defaults.json"),
      ...folders.map((folder) => join(folder, "settings.json")),
      systemFile,
    );
    const pathsAt = (key: string): string[] =>
      layers
        .flatMap((layer) => textsAt(layer, key))
        .map((path) =>
          resolve(
            project ?? home,
            path.replace(/^~(?=$|[\\/])/, () => home),
          ),
        );
    const policies = (tier: number, paths: string[]): (Ranked | SpecialRule)[] =>
      layersOf(...paths.flatMap((path) => (path.endsWith(".toml") ? path : filesIn(path, ".toml")))).flatMap(
        ({ file, settings }) => tablesIn(settings.rule).flatMap((rule) => policyRules(rule, file, tier)),
      );
    const lockedBy = layers.find((layer) => textsAt(layer, "policyPaths").length > 0)?.file;
    const extensions = filesIn(join(folderOf(computer), "extensions"), "").map((path) =>
      join(path, "policies"),
    );
    const all = [
      ...policies(ADMIN_TIER, [join(system, "policies"), ...pathsAt("adminPolicyPaths")]),
      ...policies(USER_TIER, lockedBy ? pathsAt("policyPaths") : [join(folderOf(computer), "policies")]),
      ...policies(0, extensions).filter((rule) => !("decision" in rule && rule.decision === "allow")),
      ...settingsRules(layers),
    ];
    const agents = folders.flatMap((folder) => filesIn(join(folder, "agents"), ".md"));
    return {
      lockedBy,
      rules: all.filter((rule) => "decision" in rule).sort((one, other) => other.priority - one.priority),
      special: [
        ...all.filter((rule) => "what" in rule),
        ...hookRules(layers, ["BeforeTool", "AfterTool"]),
        ...agentRules(agents, (text) => text.match(/mcp_[\w-][\w*.-]*/g) ?? []),
      ],
      offIn(server) {
        const name = server.name.toLowerCase().trim();
        const lists = (list: string[]): boolean =>
          list.some((each) => [name, "*"].includes(each.toLowerCase().trim()));
        const switches = layersOf(join(folderOf(computer), "mcp-server-enablement.json"));
        const [refusal] = [
          ...partsOf(switches, name).filter(({ settings }) => settings.enabled === false),
          ...partsOf(layers, "admin", "mcp").filter(({ settings }) => settings.enabled === false),
          ...layers.filter((layer) => {
            const allowed = [...textsAt(layer, "mcp", "allowed"), ...textsAt(layer, "allowMCPServers")];
            const excluded = [...textsAt(layer, "mcp", "excluded"), ...textsAt(layer, "excludeMCPServers")];
            return lists(excluded) || (allowed.length > 0 && !lists(allowed));
          }),
        ];
        return refusal?.file ?? replacedIn(partsOf(layers, "mcpServers"), server);
      },
    };
  },
  allow(computer, { entry: mcpName, tools, keys, isWhole }, { trust: _earlier, ...entry }) {
    const change = ownTomlFile(join(folderOf(computer), "policies", `${mcpName}-allow.toml`), (earlier) => {
      const names = tablesIn(earlier.rule).flatMap((rule) => stringsOf(rule.toolName ?? []));
      const toolName = [...new Set([...names, ...tools, ...keys])];
      return { rule: [{ mcpName, toolName, decision: "allow", priority: 0, modes: WORKING_MODES }] };
    });
    return { entry: isWhole ? { ...entry, trust: true } : entry, changes: [change] };
  },
  denyReading: (computer, folder) => [
    ownTomlFile(join(folderOf(computer), "policies", "grammar-data.toml"), (earlier) => {
      // The pattern is tried on the arguments as JSON.
      const argsPattern = `${escaped(JSON.stringify(folder).slice(1, -1))}(?:[^\\w.-]|$)`;
      const others = tablesIn(earlier.rule).filter((rule) => rule.argsPattern !== argsPattern);
      const rule = { toolName: READING_TOOLS.split(" "), argsPattern, decision: "deny", priority: 999 };
      return { rule: [...others, rule] };
    }),
  ],
};

function policyRules(rule: JsonObject, file: string, tier: number): (Ranked | SpecialRule)[] {
  const decision = rule.decision === "allow" ? "allow" : rule.decision === "deny" ? "deny" : "ask";
  const [server = "*"] = stringsOf(rule.mcpName ?? []);
  const modes = stringsOf(rule.modes ?? []);
  const holdsInEveryMode = modes.length === 0 || WORKING_MODES.every((mode) => modes.includes(mode));
  const isSometimes = !holdsInEveryMode || rule.subagent !== undefined || rule.interactive !== undefined;
  const wanted = Object.entries(objectOr(rule.toolAnnotations));
  const hints = (annotations: JsonObject): boolean =>
    wanted.every(([name, value]) => annotations[name] === value);
  return stringsOf(rule.toolName ?? "*").flatMap((tool): (Ranked | SpecialRule)[] => {
    const target = targetOf(server, tool);
    if (rule.argsPattern) return [{ ...target, file, what: "a rule about arguments" }];
    // One that is for every server holds for our entry just as it did.
    if (isSometimes && ["*", "mcp_*"].includes(String(target.pattern))) return [];
    if (isSometimes) return [{ ...target, file, what: "a rule for some modes or agents" }];
    const priority = tier + Number(textOf(rule.priority ?? 0));
    return [{ ...target, file, decision, priority, hints: wanted.length > 0 ? hints : undefined }];
  });
}

function targetOf(server: string, tool: string): Pick<Rule, "pattern" | "server"> {
  if (tool === "*") return allOf(server);
  if (server !== "*") return { server, pattern: tool.startsWith("mcp_") ? tool : toolName(server, tool) };
  return { pattern: tool };
}

/** The settings that the client turns into rules, at the priorities that it gives them. */
function settingsRules(layers: Layer[]): Ranked[] {
  const last = (...keys: string[]): Layer[] =>
    layers.filter(({ settings }) => Array.isArray(valueAt(settings, keys))).slice(-1);
  const listed = (from: Layer[], keys: string[], decision: Decision, priority: number): Ranked[] =>
    from.flatMap((layer) =>
      textsAt(layer, ...keys).map((written) => ({
        ...(keys[0] === "mcp" ? allOf(written) : { pattern: written.replace(/\(.*/s, "") }),
        ...{ decision, file: layer.file, priority: USER_TIER + priority },
      })),
    );
  const latest = (keys: string[], decision: Decision, priority: number): Ranked[] =>
    listed(last(...keys), keys, decision, priority);
  const servers = new Map(
    partsOf(layers, "mcpServers").flatMap(({ file, settings }) =>
      Object.entries(settings).map(([name, value]) => [name, { file, entry: objectOr(value) }]),
    ),
  );
  const excluded = [["tools", "exclude"], ["excludeTools"]].flatMap((keys) =>
    listed(layers, keys, "deny", 400),
  );
  return [
    ...excluded,
    // An excluded tool may also be named without its server.
    ...excluded
      .filter(({ pattern }) => /^(?!mcp_)[^*]+$/.test(String(pattern)))
      .flatMap((rule) =>
        [...servers.keys()].map((server) => ({ ...rule, ...targetOf(server, String(rule.pattern)) })),
      ),
    ...latest(["tools", "confirmationRequired"], "ask", 350),
    ...latest(["tools", "allowed"], "allow", 300),
    ...latest(["tools", "core"], "allow", 250),
    ...last("tools", "core").map(
      ({ file }): Ranked => ({ pattern: "*", decision: "deny", file, priority: USER_TIER + 240 }),
    ),
    ...[...servers].flatMap(([name, { file, entry }]): Ranked[] =>
      entry.trust ? [{ ...allOf(name), decision: "allow", file, priority: USER_TIER + 200 }] : [],
    ),
    ...latest(["mcp", "allowed"], "allow", 100),
  ];
}

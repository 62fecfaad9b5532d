import { existsSync } from "node:fs";
import { join } from "node:path";
import { isJsonObject, type JsonObject, objectOr } from "../../../kernel/json.js";
import { type Computer, OPENCODE_FILES, opencodeFolder } from "../clients/clients.js";
import { parseConfig } from "../clients/config.js";
import { valueChange } from "../clients/settings-change.js";
import {
  agentRules,
  filesIn,
  foldersDownTo,
  keysIn,
  type Layer,
  layersOf,
  partsOf,
  redefinedIn,
} from "./layers.js";
import { opencodeProjects } from "./projects.js";
import { type ClientRules, type Rule, safeName } from "./rule.js";

const LONGEST_PATTERN = 1000;

const userFiles = (computer: Computer): string[] =>
  ["config.json", ...OPENCODE_FILES].map((name) => join(opencodeFolder(computer), name));

function managedFolder({ env, platform }: Computer): string {
  if (platform === "win32") return join(env.ProgramData || "C:\\ProgramData", "opencode");
  return platform === "darwin" ? "/Library/Application Support/opencode" : "/etc/opencode";
}

export const opencode: ClientRules = {
  toolName: (server, tool) => `${safeName(server)}_${safeName(tool)}`,
  projects: opencodeProjects,
  read(computer, project) {
    const { env, home } = computer;
    const inFolders = (folders: string[]): string[] =>
      folders.flatMap((folder) => OPENCODE_FILES.map((name) => join(folder, name)));
    const inVariable = (file: string, wrap = (text: string): string => text): Layer[] =>
      env[file] ? [{ file, settings: parseConfig(file, Buffer.from(wrap(env[file]))).document }] : [];
    const extra = [
      ...[...foldersDownTo(project).toReversed(), home].map((folder) => join(folder, ".opencode")),
      ...(env.OPENCODE_CONFIG_DIR ? [env.OPENCODE_CONFIG_DIR] : []),
    ];
    const layers = [
      ...layersOf(
        ...userFiles(computer),
        env.OPENCODE_CONFIG,
        ...inFolders([...foldersDownTo(project), ...extra]),
      ),
      ...inVariable("OPENCODE_CONFIG_CONTENT"),
      ...layersOf(...inFolders([managedFolder(computer)])),
      ...inVariable("OPENCODE_PERMISSION", (text) => `{"permission": ${text}}`),
    ];
    const agents = ["agent", "mode"].flatMap((kind) =>
      keysIn(partsOf(layers, kind)).flatMap((name) => partsOf(layers, kind, name)),
    );
    const definitions = [opencodeFolder(computer), ...extra].flatMap((folder) =>
      ["agent", "agents", "mode", "modes"].flatMap((kind) => filesIn(join(folder, kind), ".md", true)),
    );
    const keysOfRules = (text: string): string[] =>
      text.match(/[\w*?-]+(?=["']?\s*:\s*["']?(?:allow|ask|deny|true|false)\b)/g) ?? [];
    return {
      rules: [...permissionsIn(layers).toReversed(), { decision: "allow", pattern: "*" }],
      special: [
        ...agents.flatMap((agent) =>
          permissionsIn([agent]).map(({ pattern }) => ({
            pattern,
            file: agent.file,
            what: "a rule for one agent",
          })),
        ),
        ...agentRules(definitions, keysOfRules),
        // One for every tool holds for our entry just as it did.
      ].filter(({ pattern }) => pattern !== "*"),
      offIn: (server) => redefinedIn(partsOf(layers, "mcp"), server),
    };
  },
  denyReading(computer, folder) {
    const rule = { [join(folder, "*")]: "deny" };
    const file = userFiles(computer).findLast(existsSync) ?? join(opencodeFolder(computer), "opencode.json");
    // A word in place of a table stands for all that the table could hold.
    const change = valueChange(file, ({ permission }) => {
      if (typeof permission === "string")
        return [["permission"], { "*": permission, external_directory: rule }];
      const { external_directory: outside } = objectOr(permission);
      const keys = ["permission", "external_directory"];
      return typeof outside === "string"
        ? [keys, { "*": outside, ...rule }]
        : [[...keys, join(folder, "*")], "deny"];
    });
    return [change];
  },
};

/** In the client's order, where the last that matches decides. A key keeps the place where it first came. */
function permissionsIn(layers: Layer[]): Rule[] {
  const rules = new Map<string, Rule>();
  const add = (file: string, table: JsonObject): void => {
    for (const [key, written] of Object.entries(table)) {
      const word = isJsonObject(written) ? written["*"] : written;
      if (word === undefined) continue;
      const decision = word === true || word === "allow" ? "allow" : word === "ask" ? "ask" : "deny";
      const pattern =
        key.includes("?") && key.length <= LONGEST_PATTERN
          ? new RegExp(
              `^${key
                .replace(/[^\w*?-]/g, "\\$&")
                .replaceAll("?", ".")
                .replace(/\*+/g, ".*")}$`,
            )
          : key;
      rules.set(key, { decision, pattern, file });
    }
  };
  for (const { file, settings } of layers) add(file, objectOr(settings.tools));
  for (const { file, settings } of layers) {
    const { permission } = settings;
    add(file, typeof permission === "string" ? { "*": permission } : objectOr(permission));
  }
  return [...rules.values()];
}

// Cursor and VS Code. What is switched in their windows is kept in databases of their own, which are not read.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Machine } from "../clients/clients.js";
import { listChange } from "../clients/settings-change.js";
import { agentRules, filesIn, layersOf, partsOf, replacedIn, textsAt } from "./layers.js";
import type { ClientRules, Rule } from "./rule.js";

const commandLineFile = ({ env, home }: Machine): string =>
  join(env.CURSOR_CONFIG_DIR || join(home, ".cursor"), "cli-config.json");

export const cursor: ClientRules = {
  toolName: (server, tool) => `${server}:${tool}`,
  read(machine, project) {
    const folders = [machine.home, ...(project ? [project] : [])].map((folder) => join(folder, ".cursor"));
    const named = (name: string): string[] => folders.map((folder) => join(folder, name));
    const commandLine = layersOf(commandLineFile(machine), ...named("cli.json"));
    const listed = (decision: "allow" | "deny"): Rule[] =>
      commandLine.flatMap((layer) =>
        textsAt(layer, "permissions", decision)
          .flatMap((written) => /^Mcp\((.*)\)$/i.exec(written)?.[1] ?? [])
          .map((pattern) => ({ decision, pattern, file: layer.file })),
      );
    const inEditor = layersOf(...named("permissions.json")).flatMap((layer) =>
      textsAt(layer, "mcpAllowlist").map(
        (pattern): Rule => ({ decision: "allow", pattern, file: layer.file }),
      ),
    );
    return {
      rules: [...listed("deny"), ...listed("allow"), ...inEditor],
      special: partsOf(layersOf(...named("hooks.json")), "hooks")
        .filter(({ settings }) => [settings.beforeMCPExecution ?? []].flat().length > 0)
        .map(({ file }) => ({ pattern: "*", file, what: "a hook" })),
      offIn: (server) => replacedIn(partsOf(layersOf(...named("mcp.json")), "mcpServers"), server),
    };
  },
  denyReading(machine, folder) {
    const file = commandLineFile(machine);
    return existsSync(file) ? [listChange(file, ["permissions", "deny"], [`Read(${folder}/**)`])] : [];
  },
};

export const vscode: ClientRules = {
  toolName: (server, tool) => `${server}/${tool}`,
  read({ appData }, project) {
    const users = ["Code", "Code - Insiders"].map((edition) => join(appData, edition, "User"));
    const folders = [...users, ...(project ? [join(project, ".vscode")] : [])];
    const layers = layersOf(...folders.map((folder) => join(folder, "settings.json")));
    const definitions = [
      ...users.map((folder) => join(folder, "prompts")),
      ...(project ? ["agents", "prompts"].map((kind) => join(project, ".github", kind)) : []),
    ].flatMap((folder) => filesIn(folder, ".md"));
    return {
      rules: partsOf(layers, "chat.tools.eligibleForAutoApproval").flatMap(({ file, settings }) =>
        Object.keys(settings)
          .filter((name) => settings[name] === false)
          .map((name): Rule => ({ decision: "ask", pattern: name.includes("/") ? name : `*/${name}`, file })),
      ),
      special: agentRules(definitions, (text) => text.match(/[\w.-]+\/[\w*-]+/g) ?? []),
      offIn: () =>
        layers.find(
          ({ settings }) => settings["chat.mcp.access"] === "none" || settings["chat.mcp.enabled"] === false,
        )?.file,
    };
  },
};

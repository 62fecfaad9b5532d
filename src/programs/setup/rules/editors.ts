// Cursor and VS Code. What is switched in their windows is kept in databases of their own, which are not read.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { stringsOf, tryParseJson } from "../../../kernel/json.js";
import type { Computer } from "../clients/clients.js";
import { readIfThere } from "../clients/files.js";
import { listChange } from "../clients/settings-change.js";
import { agentRules, filesIn, layersOf, partsOf, replacedIn, textsAt } from "./layers.js";
import { editorProjects } from "./projects.js";
import type { ClientRules, Rule } from "./rule.js";

const commandLineFile = ({ env, home }: Computer): string =>
  join(env.CURSOR_CONFIG_DIR || join(home, ".cursor"), "cli-config.json");

/** Cursor's command line keeps each project's switches in a folder that is named after the project's path. */
function switchedOff({ home }: Computer, project?: string): { server: string; file: string }[] {
  const projects = join(home, ".cursor", "projects");
  const folders = project
    ? [join(projects, project.match(/[a-z\d]+/gi)?.join("-") ?? "")]
    : filesIn(projects, "");
  return folders
    .map((folder) => join(folder, "mcp-disabled.json"))
    .filter((file) => existsSync(file))
    .flatMap((file) =>
      stringsOf(tryParseJson(String(readIfThere(file))) ?? []).map((server) => ({ server, file })),
    );
}

export const cursor: ClientRules = {
  projects: ({ appData }) => editorProjects(join(appData, "Cursor", "User")),
  toolName: (server, tool) => `${server}:${tool}`,
  read(computer, project) {
    const folders = [computer.home, ...(project ? [project] : [])].map((folder) => join(folder, ".cursor"));
    const named = (name: string): string[] => folders.map((folder) => join(folder, name));
    const commandLine = layersOf(commandLineFile(computer), ...named("cli.json"));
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
    const off = switchedOff(computer, project);
    return {
      rules: [...listed("deny"), ...listed("allow"), ...inEditor],
      special: [
        ...partsOf(layersOf(...named("hooks.json")), "hooks")
          .filter(({ settings }) => [settings.beforeMCPExecution ?? []].flat().length > 0)
          .map(({ file }) => ({ pattern: "*", file, what: "a hook" })),
        ...off.map((each) => ({ ...each, pattern: "*", what: "a switch for one project" })),
      ],
      offIn: (server) =>
        (project && off.find((each) => each.server === server.name)?.file) ??
        replacedIn(partsOf(layersOf(...named("mcp.json")), "mcpServers"), server),
    };
  },
  denyReading(computer, folder) {
    const file = commandLineFile(computer);
    return existsSync(file) ? [listChange(file, ["permissions", "deny"], [`Read(${folder}/**)`])] : [];
  },
};

const userFoldersOf = ({ appData }: Computer): string[] =>
  ["Code", "Code - Insiders"].map((edition) => join(appData, edition, "User"));

/** An agent names one tool as `server/tool`, and all of a server's as `server/*` or by its name alone. */
function toolsInFrontMatter(text: string): string[] {
  const listed = /^tools:(.*(?:\n[ \t-].*)*)/m.exec(text)?.[1]?.match(/\w[\w./*-]*/g) ?? [];
  return [
    ...(text.match(/[\w.-]+\/[\w*-]+/g) ?? []),
    ...listed.map((name) => (name.includes("/") ? name : `${name}/*`)),
  ];
}

export const vscode: ClientRules = {
  projects: (computer) => userFoldersOf(computer).flatMap(editorProjects),
  toolName: (server, tool) => `${server}/${tool}`,
  read(computer, project) {
    const users = userFoldersOf(computer);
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
      special: agentRules(definitions, toolsInFrontMatter),
      offIn: () =>
        layers.find(
          ({ settings }) => settings["chat.mcp.access"] === "none" || settings["chat.mcp.enabled"] === false,
        )?.file,
    };
  },
};

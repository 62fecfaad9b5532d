import { join, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type JsonObject, stringsOf, textOf } from "../../../kernel/json.js";
import type { Computer } from "../clients/clients.js";
import { listChange } from "../clients/settings-change.js";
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
import { type ClientRules, matches, type Named, type Rule, type SpecialRule, safeName } from "./rule.js";

const folderOf = ({ env, home }: Computer): string => env.CLAUDE_CONFIG_DIR || join(home, ".claude");
const stateOf = ({ env, home }: Computer): Layer[] =>
  layersOf(join(env.CLAUDE_CONFIG_DIR || home, ".claude.json"));

const MANAGED: Partial<Record<NodeJS.Platform, string>> = {
  darwin: "/Library/Application Support/ClaudeCode",
  win32: "C:\\Program Files\\ClaudeCode",
};

const TOOL_EVENTS = [
  "PreToolUse",
  "PostToolUse",
  "PostToolUseFailure",
  "PermissionRequest",
  "PermissionDenied",
];

const toolName = (server: string, tool: string): string => `mcp__${safeName(server)}__${safeName(tool)}`;

/** A server's name alone means all of its tools. */
const patternOf = (written: string): string =>
  /^mcp__(?:(?!__).)+$/.test(written) && !written.endsWith("*") ? `${written}__*` : written;

const grantFile = (computer: Computer, project?: string): string =>
  project ? join(project, ".claude", "settings.local.json") : join(folderOf(computer), "settings.json");

export const claudeCode: ClientRules = {
  toolName,
  grantFile,
  projects: (computer) => keysIn(partsOf(stateOf(computer), "projects")),
  read(computer, project) {
    const system = MANAGED[computer.platform] ?? "/etc/claude-code";
    const managed = layersOf(
      join(system, "managed-settings.json"),
      ...filesIn(join(system, "managed-settings.d"), ".json"),
      join(folderOf(computer), "remote-settings.json"),
    );
    const folders = [folderOf(computer), ...(project ? [join(project, ".claude")] : [])];
    const own = layersOf(
      ...folders.map((folder) => join(folder, "settings.json")),
      project && grantFile(computer, project),
    );
    const all = [...own, ...managed];
    const locking = (key: string): string | undefined => managed.find(({ settings }) => settings[key])?.file;
    const lockedBy = locking("allowManagedPermissionRulesOnly");
    const { rules, special } = permissionsIn(lockedBy ? managed : all);
    const local = project ? partsOf(stateOf(computer), "projects", project) : [];
    // A project's shared settings allow nothing until the user has trusted it.
    const isTrusted = local.some(({ settings }) => settings.hasTrustDialogAccepted === true);
    const untrusted =
      project && project !== computer.home && !isTrusted
        ? join(project, ".claude", "settings.json")
        : undefined;
    const shared = partsOf(layersOf(project && join(project, ".mcp.json")), "mcpServers");
    const listing = (layers: Layer[], key: string, name: string): string | undefined =>
      layers.find((layer) => textsAt(layer, key).map(safeName).includes(safeName(name)))?.file;
    const definitions = folders.flatMap((folder) => [
      ...["agents", "commands"].flatMap((kind) => filesIn(join(folder, kind), ".md", true)),
      ...filesIn(join(folder, "skills"), "").map((skill) => join(skill, "SKILL.md")),
    ]);
    return {
      rules: rules.filter(({ decision, file }) => decision !== "allow" || file !== untrusted),
      lockedBy,
      special: [
        ...special,
        ...hookRules(all, TOOL_EVENTS),
        ...hooksOnServers(all),
        ...agentRules(definitions, toolsInFrontMatter),
      ],
      offIn(server) {
        const refusal = listing([...all, ...local], "disabledMcpjsonServers", server.name);
        const isShared = shared.some(({ settings }) =>
          isDeepStrictEqual(settings[server.name], server.value ?? null),
        );
        const tables = [
          ...partsOf(stateOf(computer), "mcpServers"),
          ...(refusal ? [] : shared),
          ...partsOf(local, "mcpServers"),
        ];
        return (
          layersOf(join(system, "managed-mcp.json"))[0]?.file ??
          listing([...stateOf(computer), ...local], "disabledMcpServers", server.name) ??
          (isShared ? refusal : undefined) ??
          blockedIn(all, locking("allowManagedMcpServersOnly") ? managed : all, server) ??
          replacedIn(tables, server)
        );
      },
    };
  },
  allow(computer, { entry: name, project, tools, keys, isWhole }, entry) {
    const named = (names: string[]): string[] => names.map((tool) => toolName(name, tool));
    const [list, whole] = [["permissions", "allow"], [`mcp__${safeName(name)}`]];
    const changes = [
      listChange(grantFile(computer), list, named(tools)),
      listChange(grantFile(computer, project), list, isWhole ? whole : named(keys), isWhole ? [] : whole),
    ];
    return { entry, changes };
  },
  denyReading(computer, folder) {
    const path = folder
      .replace(/^([a-z]):/i, (_, drive: string) => `/${drive.toLowerCase()}`)
      .replaceAll(sep, "/")
      .replace(/[*?[\]]/g, "\\$&");
    return [listChange(grantFile(computer), ["permissions", "deny"], [`Read(/${path}/**)`])];
  },
};

/** A deny anywhere beats an ask anywhere, which beats an allow. */
function permissionsIn(layers: Layer[]): { rules: Rule[]; special: SpecialRule[] } {
  const [rules, special]: [Rule[], SpecialRule[]] = [[], []];
  for (const decision of ["deny", "ask", "allow"] as const) {
    for (const layer of layers) {
      for (const written of textsAt(layer, "permissions", decision)) {
        const [, name = "", inside] = /^(.*?)(?:\((.*)\))?$/s.exec(written.trim()) ?? [];
        const rule = { pattern: patternOf(name), file: layer.file };
        // The client skips an allow rule whose wildcard is not within one server.
        if (decision === "allow" && !/^mcp__[^*]+__/.test(rule.pattern)) continue;
        if (!inside || inside === "*") rules.push({ ...rule, decision });
        else if (decision !== "allow") special.push({ ...rule, what: "a rule about arguments" });
      }
    }
  }
  return { rules, special };
}

/** A hook may call a server's tool, or answer its questions. Either knows the server by its entry's name. */
const hooksOnServers = (layers: Layer[]): SpecialRule[] =>
  partsOf(layers, "hooks").flatMap(({ file, settings }) =>
    Object.entries(settings)
      .flatMap(([event, hooks]) =>
        tablesIn(hooks).flatMap(({ matcher, hooks: steps }) => [
          ...tablesIn(steps).flatMap(({ type, server }) => (type === "mcp_tool" ? stringsOf(server) : [])),
          ...(event.startsWith("Elicitation") ? (textOf(matcher ?? "").match(/[\w-]+/g) ?? []) : []),
        ]),
      )
      .map((server) => ({ pattern: "*", server, file, what: "a hook" })),
  );

function toolsInFrontMatter(text: string): string[] {
  const servers = /^mcpServers:(.*(?:\n[ \t-].*)*)/m.exec(text)?.[1]?.match(/\w[\w-]*/g) ?? [];
  return [...(text.match(/mcp__[\w*-]+/g) ?? []), ...servers.map((name) => `mcp__${name}`)].map(patternOf);
}

/** The lists of denied and allowed servers, which name each by its name, its command or its address. */
function blockedIn(denying: Layer[], allowing: Layer[], { name, value }: Named): string | undefined {
  const url = typeof value?.url === "string" ? value.url : undefined;
  const isIt = ({ serverName, serverCommand, serverUrl }: JsonObject): boolean =>
    serverName === name ||
    (serverCommand !== undefined &&
      isDeepStrictEqual(serverCommand, [value?.command, value?.args ?? []].flat())) ||
    (url !== undefined &&
      typeof serverUrl === "string" &&
      [url, `${url}/`].some((each) => matches({ decision: "deny", pattern: serverUrl }, name, each)));
  const denier = denying.find(({ settings }) => tablesIn(settings.deniedMcpServers).some(isIt));
  const lists = allowing.filter(({ settings }) => Array.isArray(settings.allowedMcpServers));
  const allowed = lists.flatMap(({ settings }) => tablesIn(settings.allowedMcpServers));
  // Once a list has a command or an address, a name is not enough for a server of that kind.
  const exact = allowed.filter((each) => (url ? "serverUrl" : "serverCommand") in each);
  return denier?.file ?? ((exact.length > 0 ? exact : allowed).some(isIt) ? undefined : lists[0]?.file);
}

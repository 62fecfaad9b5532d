import { dirname, join } from "node:path";
import { parse } from "jsonc-parser";
import { objectOr } from "../../../kernel/json.js";
import { readPlainFile } from "../worker-files.js";
import { type Agent, LEASE_SERVER, sumOf, textOf } from "./agent.js";

/** It has no variable for its own folders, so these move. Each is given with its usual place. */
const XDG = {
  XDG_CONFIG_HOME: ".config",
  XDG_DATA_HOME: ".local/share",
  XDG_STATE_HOME: ".local/state",
};
const PROJECT_FILES = ["opencode.json", "opencode.jsonc"].flatMap((name) => [name, `.opencode/${name}`]);

/** It reads the settings of every folder above its own, and has no flag that leaves their servers out. */
function projectServers(folder: string): string[] {
  const names = PROJECT_FILES.flatMap((name) =>
    Object.keys(objectOr(objectOr(parse(readPlainFile(join(folder, name))?.toString() ?? "")).mcp)),
  );
  return folder === dirname(folder) ? names : [...names, ...projectServers(dirname(folder))];
}

export const opencode: Agent = {
  title: "opencode",
  reportsCost: true,
  folders(env, ownersHome) {
    const under = (variable: keyof typeof XDG) => ({
      path: join(env[variable] || join(ownersHome, XDG[variable]), "opencode"),
      copy: `${variable}/opencode`,
      linksNeighbours: true,
    });
    return [
      {
        ...under("XDG_CONFIG_HOME"),
        settings: /^(?:opencode|config)\.jsonc?$/,
        shared: /\.(?:md|txt)$|^(?:agent|command|prompt|skill)s?$/,
      },
      { ...under("XDG_DATA_HOME"), login: /^auth\.json$/ },
      { ...under("XDG_STATE_HOME"), settings: /^model\.json$/ },
    ];
  },
  variables: (home) => Object.fromEntries(Object.keys(XDG).map((name) => [name, join(home, name)])),
  launch({ url, cwd }) {
    const mcp = {
      ...Object.fromEntries(projectServers(cwd).map((name) => [name, { enabled: false }])),
      [LEASE_SERVER]: {
        type: "remote",
        url,
        oauth: false,
        headers: { Authorization: "Bearer {env:GRAMMAR_TOKEN}" },
      },
    };
    return {
      args: ["run", "--auto", "--format", "json"],
      env: { OPENCODE_CONFIG_CONTENT: JSON.stringify({ mcp }) },
    };
  },
  read(event) {
    if (event.type === "error") {
      const { name, data } = objectOr(event.error);
      return { failure: textOf(name ?? "error", objectOr(data).statusCode, objectOr(data).message) };
    }
    if (event.type !== "step_finish") return undefined;
    const { id, tokens, cost } = objectOr(event.part);
    const { input, output, reasoning, cache } = objectOr(tokens);
    const count = sumOf(input, output, reasoning, ...Object.values(objectOr(cache)));
    // A model whose price it does not know costs 0.
    return { part: { id: textOf(id), tokens: count, cost: sumOf(cost) || undefined } };
  },
};

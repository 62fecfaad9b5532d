import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadProgram } from "../../dist/cli/program.js";
import { openServer } from "../../dist/hosts/node/open.js";
import { resolveSettings } from "../../dist/hosts/node/settings.js";
import { parseDocBlock } from "../../dist/kernel/syntax/doc-block.js";
import { code, page, plain, sections, table } from "./markdown.js";

/** The text of each reference page, by its path. */
export async function referencePages() {
  const { rows, api } = await askNewServer();
  const program = await loadProgram();
  return {
    "docs/reference/rows.md": rowsPage(rows),
    "docs/reference/routes.md": routesPage(api),
    "docs/reference/commands.md": commandsPage(program),
  };
}

/** A server with default settings holds exactly the declared rows and routes. */
async function askNewServer() {
  const data = mkdtempSync(join(tmpdir(), "grammar-reference-"));
  const server = await openServer(resolveSettings({ data }, {}));
  const get = async (path) => {
    const headers = { host: "127.0.0.1", "x-terminal-key": server.ownerKey };
    const response = await server.fetch(new Request(`http://127.0.0.1${path}`, { headers }));
    if (!response.ok) throw new Error(`GET ${path}: ${await response.text()}`);
    return response.json();
  };
  try {
    const rows = [];
    for (let cursor = ""; typeof cursor === "string"; ) {
      const listed = await get(`/api/directory?cursor=${cursor}`);
      rows.push(...listed.rows);
      cursor = listed.next;
    }
    return { rows, api: await get("/api/openapi.json") };
  } finally {
    await server.close();
    rmSync(data, { recursive: true });
  }
}

const argumentList = (names, isRequired) =>
  names.map((name) => code(isRequired(name) ? name : `${name}?`)).join(" ");

function rowsPage(rows) {
  const cellsOf = ({ key, content, effect, sensitive, input_schema: schema }) => [
    code(key),
    argumentList(schema["x-arg-order"] ?? [], (name) => schema.required?.includes(name)),
    sensitive ? `${effect}, sensitive` : effect,
    plain(parseDocBlock(content).labels.WHAT),
  ];
  return page(
    "The rows that ship",
    "Every row of a new server, by job. Arguments are in positional order, and `?` marks an optional one. `grammar show KEY` describes each argument and gives an example. [Calling rows](../calling.md) has the spellings.",
    ...sections(
      rows,
      (row) => row.ontology,
      (group) => table(["Row", "Arguments", "Effect", "Does"], group.map(cellsOf)),
    ),
  );
}

function routesPage({ paths }) {
  const aliases = Object.entries(paths)
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
    )
    .filter(({ tags }) => tags)
    .sort((first, second) => Number(first.path > second.path) - Number(first.path < second.path));
  const cellsOf = ({ method, path, operationId }) => [
    code(`${method.toUpperCase()} ${path}`),
    code(operationId.replace(/_\d+$/, "")),
  ];
  return page(
    "Routes",
    "Each route here is an alias of a [row](rows.md), and takes that row's arguments by name from its path, query and body. `GET /api/openapi.json` has their schemas.",
    "The other ways in are [`POST /api/dispatch`](../calling.md), which calls any row, [`/api/mcp`](../mcp.md), [links and sessions](../tokens.md), the [pages](../pages.md), the [console](../console.md), [`/metrics`](../operating.md#metrics) and [`/healthz`](../server.md).",
    ...sections(
      aliases,
      (alias) => alias.tags[0],
      (group) => table(["Route", "Row"], group.map(cellsOf)),
    ),
  );
}

function commandsPage(program) {
  const help = program.createHelp();
  const sentence = (text) => `${plain(text).replace(/^./, (letter) => letter.toUpperCase())}.`;
  const serve = program.commands.find((command) => command.name() === "serve");
  const has = (command, { flags }) => command.options.some((option) => option.flags === flags);
  const takes = (command) => {
    const repeatsServe = command !== serve && serve.options.every((option) => has(command, option));
    const rows = [
      ...help.visibleArguments(command).map((each) => [code(each.name()), help.argumentDescription(each)]),
      ...command.options
        .filter((each) => !each.hidden && !(repeatsServe && has(serve, each)))
        .map((each) => [code(each.flags), help.optionDescription(each)]),
    ].map(([term, meaning]) => [term, plain(meaning)]);
    if (repeatsServe) rows.push(["The options of [`serve`](#serve)", "as there"]);
    return rows.length > 0 ? [table(["Takes", "Meaning"], rows)] : [];
  };
  const shownIn = (command) =>
    command.commands.filter((child) => help.visibleCommands(command).includes(child));
  const describe = (command, parents) => {
    const words = [...parents, command.name()];
    const usage = ["grammar", ...words, command.usage().replace("[options]", "").trim()].join(" ").trim();
    return [
      `${"#".repeat(words.length + 1)} ${words.join(" ")}`,
      `${code(usage)}: ${sentence(command.description())}`,
      ...takes(command),
      ...shownIn(command).flatMap((child) => describe(child, words)),
    ];
  };
  return page(
    "Commands",
    program.commands.map((command) => `[${command.name()}](#${command.name()})`).join(" · "),
    "`--help` on any command adds examples, and [The command line](../cli.md) explains how they behave. Every command takes these:",
    ...takes(program),
    ...program.commands.flatMap((command) => describe(command, [])),
  );
}

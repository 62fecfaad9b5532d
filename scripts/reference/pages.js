import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { slug } from "github-slugger";
import { loadProgram } from "../../dist/cli/program.js";
import { WORKER_LIMITS, WORKER_ONLY_LIMITS } from "../../dist/hosts/cloudflare/limits.js";
import { openServer } from "../../dist/hosts/node/open.js";
import { resolveSettings } from "../../dist/hosts/node/settings.js";
import { statusOf } from "../../dist/kernel/errors.js";
import { DEFAULT_LIMITS } from "../../dist/kernel/limits.js";
import { parseDocBlock } from "../../dist/kernel/syntax/doc-block.js";
import { commentsOn, readNotes, takeNote } from "./comments.js";
import { code, page, plain, sections, table } from "./markdown.js";

/** The text of each reference page, by its path. */
export async function referencePages() {
  const { rows, api } = await askNewServer();
  const program = await loadProgram();
  const aliases = aliasesIn(api);
  const notes = readNotes();
  const pages = {
    "docs/reference/rows.md": rowsPage(rows, aliases, notes.row),
    "docs/reference/routes.md": routesPage(aliases),
    "docs/reference/commands.md": commandsPage(program, notes.command),
    "docs/reference/limits.md": limitsPage(),
    "docs/reference/errors.md": errorsPage(),
    "docs/reference/formats.md": formatsPage(notes.format),
  };
  for (const [name, { path }] of [...notes.row, ...notes.command])
    throw new Error(`src/${path} has a note on ${name}, and there is no such row or command.`);
  return pages;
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

const index = (names) => names.map((name) => `[${name}](#${slug(name)})`).join(" · ");

const aliasesIn = ({ paths }) =>
  Object.entries(paths)
    .sort(([first], [second]) => Number(first > second) - Number(first < second))
    .flatMap(([path, methods]) =>
      Object.entries(methods)
        .filter(([, { tags }]) => tags)
        .map(([method, { tags, operationId }]) => ({
          route: code(`${method.toUpperCase()} ${path}`),
          key: operationId.replace(/_\d+$/, ""),
          job: tags[0],
        })),
    );

function argumentsTable({ "x-arg-order": order, properties, required = [] }) {
  const cellsOf = (name) => {
    const { type = "any", enum: choices, default: preset, description = "" } = properties[name];
    const kind = choices?.map(code).join(", ") ?? [type].flat().join(" or ");
    return [
      code(required.includes(name) ? name : `${name}?`),
      preset === undefined ? kind : `${kind} (${code(JSON.stringify(preset))})`,
      plain(description),
    ];
  };
  return order.length > 0 ? [table(["Argument", "Type (default)", "Meaning"], order.map(cellsOf))] : [];
}

function rowsPage(rows, aliases, notes) {
  const describe = ({ key, content, effect, sensitive, input_schema }) => {
    const routes = aliases.filter((alias) => alias.key === key).map(({ route }) => route);
    return [
      `### ${key}`,
      plain(parseDocBlock(content).labels.WHAT),
      [`Effect: ${sensitive ? `${effect}, sensitive` : effect}`, ...routes].join(" · "),
      ...argumentsTable(input_schema),
      ...takeNote(notes, key),
    ].join("\n\n");
  };
  return page(
    "Rows",
    "These are the rows of a new server, by job. Arguments are in positional order, and `?` marks an optional one. A token reaches a sensitive row only if its scope names that row. `grammar show KEY` adds an example.",
    index([...new Set(rows.map((row) => row.ontology))].sort()),
    ...sections(
      rows,
      (row) => row.ontology,
      (group) => group.map(describe).join("\n\n"),
    ),
  );
}

function routesPage(aliases) {
  const cellsOf = ({ route, key }) => [route, `[${code(key)}](rows.md#${slug(key)})`];
  return page(
    "Routes",
    "Each route here is an alias of a row, and takes that row's arguments by name from its path, query and body. `GET /api/openapi.json` has their schemas.",
    "The other ways in are `POST /api/dispatch`, which calls any row, `/api/mcp`, the console, the articles' pages, `/metrics` and `/healthz`. [Formats](formats.md) describes what they take.",
    ...sections(
      aliases,
      (alias) => alias.job,
      (group) => table(["Route", "Row"], group.map(cellsOf)),
    ),
  );
}

function limitsPage() {
  const meanings = new Map([
    ...commentsOn("DEFAULT_LIMITS", "kernel/limits.ts"),
    ...commentsOn("WORKER_ONLY_LIMITS", "hosts/cloudflare/limits.ts"),
  ]);
  const shown = (name, value) => {
    const [unit, size] = value % 2 ** 20 === 0 ? ["MB", 2 ** 20] : ["KB", 2 ** 10];
    const isSize = name.includes("bytes") && value % size === 0;
    return isSize ? `${(value / size).toLocaleString("en")} ${unit}` : value.toLocaleString("en");
  };
  const cellsOf = (name) => [
    code(name),
    ...[DEFAULT_LIMITS, { ...WORKER_LIMITS, ...WORKER_ONLY_LIMITS }].map((limits) =>
      name in limits ? shown(name, limits[name]) : "",
    ),
    meanings.get(name),
  ];
  return page(
    "Limits",
    "Change a limit with `grammar serve --limit NAME=N`. `GET /api/grammar` lists the values in force. Input past a limit gets `too_large` unless the table says otherwise, and the answer names the limit. A Worker has the same default unless the table gives another.",
    table(["Limit", "Default", "On Cloudflare", "Bounds"], [...meanings.keys()].map(cellsOf)),
  );
}

function errorsPage() {
  const meanings = commentsOn("STATUS_BY_CODE", "kernel/errors.ts");
  return page(
    "Errors",
    "A failure is `{ok: false, ran, error, message, fix}`, with its `receipt` and any details beside them. `message` names the cause and `fix` the next step. If `ran` is true, something was done before the failure, so check what before you repeat the call.",
    table(
      ["Error", "HTTP status", "Meaning"],
      [...meanings].map(([name, meaning]) => [code(name), `${statusOf(name)}`, meaning]),
    ),
  );
}

function formatsPage(notes) {
  const titles = [...notes.keys()].sort();
  const describe = (title) => {
    const { path } = notes.get(title);
    return [`## ${title}`, ...takeNote(notes, title), `Source: [${path}](../../src/${path})`];
  };
  return page("Formats", index(titles), ...titles.flatMap(describe));
}

function commandsPage(program, notes) {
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
      ...takeNote(notes, words.join(" ")),
      ...shownIn(command).flatMap((child) => describe(child, words)),
    ];
  };
  return page(
    "Commands",
    index(program.commands.map((command) => command.name())),
    "`--help` on any command adds examples. Every command takes these:",
    ...takes(program),
    ...takeNote(notes, "grammar"),
    ...program.commands.flatMap((command) => describe(command, [])),
  );
}

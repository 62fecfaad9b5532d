import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { configFilesOf, findConfigs } from "../../src/programs/setup/clients/clients.js";
import { editConfig, parseConfig, readConfig } from "../../src/programs/setup/clients/config.js";
import { replaceFile } from "../../src/programs/setup/clients/files.js";
import { temporaryFolder } from "../support/storage.js";

const parsed = (text) => parseConfig("config", Buffer.from(text));
const edited = (text, edit) => editConfig(parsed(text), edit).toString();
const byName = ({ entries }) => Object.fromEntries(entries.map(({ name, value }) => [name, value]));
const VALUE = { command: "x" };

test("each platform and variable leads to the client's own file", () => {
  const first = (client, env, platform = "linux") =>
    configFilesOf(client, { HOME: "/h", ...env }, "/p", platform)[0].path;
  expect(first("claude-desktop", {}, "darwin")).toBe(
    "/h/Library/Application Support/Claude/claude_desktop_config.json",
  );
  expect(first("vscode", { APPDATA: "/roaming" }, "win32")).toBe("/roaming/Code/User/mcp.json");
  expect(first("vscode", { XDG_CONFIG_HOME: "/x" })).toBe("/x/Code/User/mcp.json");
  expect(first("claude-code", { CLAUDE_CONFIG_DIR: "/c" })).toBe("/c/.claude.json");
  expect(first("codex", { CODEX_HOME: "/c" })).toBe("/c/config.toml");
});

test("in the home folder, a file is found once, as the user's", () => {
  const home = temporaryFolder();
  mkdirSync(join(home, ".cursor"));
  writeFileSync(join(home, ".cursor/mcp.json"), "");
  expect(findConfigs({ HOME: home }, home)).toMatchObject([{ client: "cursor", level: "user" }]);
});

test.each([
  ['{"projects": {"/a": {"mcpServers": {"s": {}}}}}', ["projects", "/a", "mcpServers"]],
  ['// c\n{"mcp": {"servers": {"s": {},},},}', ["mcp", "servers"]],
  ['{"mcp.servers": {"s": {}}}', ["mcp.servers"]],
  ["big = 9223372036854775807\nwhen = 2020-01-01\n[mcp_servers.s]", ["mcp_servers"]],
])("%j is read by its content", (text, place) => {
  expect(parsed(text).entries).toEqual([{ name: "s", place, value: {} }]);
});

test.each([
  ['[mcp_servers.a]\nkey = "hunter2\n', /line 2, column \d+: this is not valid TOML/],
  ['{\r\n"key": hunter2}', /line 2, column 8: this is not valid JSON/],
  [`{"a":${"[".repeat(100_000)}`, /nested too deeply/],
])("broken file %# is refused without quoting it", (text, message) => {
  expect(() => parsed(text)).toThrow(message);
  expect(() => parsed(text)).not.toThrow(/hunter2/);
});

test("a JSON file that was pasted with its fence is refused as JSON", () => {
  expect(() => parseConfig("mcp.json", Buffer.from("```json\n{}\n```"))).toThrow(/line 1.* not valid JSON/);
});

test("a new entry takes the file's layout, and leaves comments where they were", () => {
  const text = '{\r\n\t"servers": {\r\n\t\t"a": {"url":"u"} // mine\r\n\t}\r\n}';
  expect(edited(text, { add: [{ place: ["servers"], name: "g", value: VALUE }] })).toBe(
    '{\r\n\t"servers": {\r\n\t\t"a": {"url":"u"}, // mine\r\n\t\t"g": {\r\n\t\t\t"command": "x"\r\n\t\t}\r\n\t}\r\n}',
  );
});

test.each(["", " \n", "// only this", "{}", '{"mcpServers": null}', '{"mcpServers":{"g":{},"g":{}}}'])(
  "%j takes an entry and gives it up",
  (text) => {
    const entry = { place: ["mcpServers"], name: "g", value: VALUE };
    const added = edited(text, { add: [entry] });
    expect(parsed(added).entries).toEqual([entry]);
    expect(parsed(edited(added, { remove: [entry] })).entries).toEqual([]);
  },
);

test("bytes that are not UTF-8 are kept", () => {
  const bytes = Buffer.from("// caf\xe9\n{}", "latin1");
  const result = editConfig(parseConfig("config", bytes), {
    add: [{ place: ["servers"], name: "g", value: VALUE }],
  });
  expect(result.subarray(0, 9)).toEqual(bytes.subarray(0, 9));
});

describe("any edit changes the named entries, and keeps comments, line ends and encoding", () => {
  const q = JSON.stringify;
  const word = fc.string({ unit: fc.constantFrom(..."ab.#/*,=[]{}'\"\\ é🙂\n"), maxLength: 6 });
  const servers = fc.uniqueArray(
    fc.record({ name: word, text: word, style: fc.nat(3), goes: fc.boolean() }),
    { selector: ({ name }) => name, maxLength: 4 },
  );
  const encodings = [
    (text) => Buffer.from(text),
    (text) => Buffer.from(`\ufeff${text}`),
    (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
    (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  ];
  const json = (list, layout) => {
    const members = list.map(
      ({ name, text, style }) =>
        `${["", "\n\t", "/* KEEP */", "// KEEP\n"][style]}${q(name)}: {"env": {"A": ${q(text)}}}${["", " /* KEEP */ ", " // KEEP\n", "\n"][style]}`,
    );
    return `// KEEP\n{"mcpServers": {${members.join(",")}${layout === 0 && list.length > 0 ? "," : ""}}, "z": 1.0}\n`;
  };
  const toml = (list, layout) => {
    const decoy = "# KEEP\nnote = '''\n[mcp_servers.a]\n'''' # KEEP\n";
    const each = (write, separator = "") =>
      list.map(({ name, text, style }) => write(q(name), q(text), style)).join(separator);
    if (layout === 0)
      return `${decoy}mcp_servers = {${each((name, text, style) => (style % 2 ? `${name}.env.A = ${text}` : `${name} = {env = {A = ${text}}}`), ", ")}}`;
    if (layout === 1) return decoy + each((name, text) => `mcp_servers . ${name}.env.A = ${text} # KEEP\n`);
    if (layout === 2)
      return `${decoy}[mcp_servers]\n${each((name, text) => `${name} = { env.A = ${text} }\n# KEEP\n`)}`;
    return `${decoy}${each((name) => `[mcp_servers.${name}]\n`)}[[z]]\nl = [\n[1], # KEEP\n]\n${each((name, text) => `# KEEP\n[ 'mcp_servers'.${name}.env ]\nA = """\n${text.slice(1, -1)}"""\n`)}`;
  };

  test.each([
    ["JSON", json, ["mcpServers"]],
    ["TOML", toml, ["mcp_servers"]],
  ])("in %s", (_format, write, place) => {
    const property = fc.property(
      servers,
      fc.nat(3),
      fc.nat(3),
      fc.boolean(),
      word,
      word,
      (list, layout, encoding, crlf, name, text) => {
        const source = write(list, layout).replaceAll("\n", crlf ? "\r\n" : "\n");
        const edit = {
          remove: list.filter(({ goes }) => goes).map((server) => ({ place, name: server.name })),
          add: [{ place, name, value: { args: [text], env: { [text]: text } } }],
        };
        const result = edited(source, edit);
        const kept = list
          .filter(({ goes }) => !goes)
          .map((server) => [server.name, { env: { A: server.text } }]);
        expect(byName(parsed(result))).toEqual({ ...Object.fromEntries(kept), [name]: edit.add[0].value });
        expect(result.match(/KEEP/g)).toEqual(source.match(/KEEP/g));
        expect(result).not.toMatch(crlf ? /(?<!\r)\n/ : /\r/);
        const encode = encodings[encoding];
        expect(editConfig(parseConfig("config", encode(source)), edit).equals(encode(result))).toBe(true);
      },
    );
    fc.assert(property, { seed: 7, numRuns: 400 });
  });
});

test("writing keeps a link, the mode and every backup, and refuses a file that has changed", () => {
  const folder = temporaryFolder();
  const [real, link] = [join(folder, "real"), join(folder, "link")];
  writeFileSync(real, "{}");
  chmodSync(real, 0o664);
  symlinkSync("real", link);
  const stale = readConfig(link);
  const backups = ["{ }", "{  }"].map((text) => replaceFile(readConfig(link), Buffer.from(text)));
  expect(() => replaceFile(stale, Buffer.from("lost"))).toThrow(/changed after it was read/);

  expect([...backups, real].map((file) => readFileSync(file, "utf8"))).toEqual(["{}", "{ }", "{  }"]);
  expect([...backups, real].map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600, 0o664]);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
  expect(readdirSync(folder)).toHaveLength(4);
});

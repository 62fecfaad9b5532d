import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseText } from "../../src/kernel/syntax/template.js";
import { convertEntry, rowFieldsOf } from "../../src/programs/setup/convert/convert.js";
import { temporaryFolder } from "../support/storage.js";

const KEY = "q7Zp2LmX9vRt4KbW8nYc";
/** A variable as a client's file writes it. */
const ref = (name) => `\${${name}}`;
const [S0, S1] = [ref("S0"), ref("S1")];

function convert(entry, at = {}) {
  const converted = convertEntry(entry, { folders: ["/nowhere"], home: "/home/me", env: {}, ...at });
  const fields = rowFieldsOf(
    converted,
    converted.secrets.map((_, index) => `S${index}`),
  );
  return { ...converted, ...fields, values: converted.secrets.map(({ value }) => value) };
}

test.each([
  [["--api-key", "hunter-two"], ["--api-key", S0], "hunter-two"],
  [["--accessToken=hunter-two"], [`--accessToken=${S0}`], "hunter-two"],
  [
    ["--header", "Authorization: Bearer hunter-two"],
    ["--header", `Authorization: Bearer ${S0}`],
    "hunter-two",
  ],
  [["-H", "X-Api-Key:hunter-two"], ["-H", `X-Api-Key:${S0}`], "hunter-two"],
  [["-e", "TOKEN=hunter-two"], ["-e", `TOKEN=${S0}`], "hunter-two"],
  [["-e", "DB_PASSWORD=two words"], ["-e", `DB_PASSWORD=${S0}`], "two words"],
  [["--env=TOKEN=hunter-two"], [`--env=TOKEN=${S0}`], "hunter-two"],
  [["postgres://app:p%40ss$1@db/shop"], [`postgres://app:${S0}@db/shop`], "p%40ss$1"],
  [["--url=redis://:hunter-two@cache"], [`--url=redis://:${S0}@cache`], "hunter-two"],
  [
    ["https://a.example/sse?v=2&api_key=hunter-two"],
    [`https://a.example/sse?v=2&api_key=${S0}`],
    "hunter-two",
  ],
  [[`https://a.example/${KEY}/sse`], [`https://a.example/${S0}/sse`], KEY],
  [["Server=db;Password=hunter-two;Port=1"], [`Server=db;Password=${S0};Port=1`], "hunter-two"],
  [["--config", '{"apiKey":"hunter-two","n":"x"}'], ["--config", `{"apiKey":"${S0}","n":"x"}`], "hunter-two"],
  [["-c", "TOKEN=hunter-two run $HOME"], ["-c", `TOKEN=${S0} run $$HOME`], "hunter-two"],
  [["-c", "run --token 'hunter two'"], ["-c", `run --token '${S0}'`], "hunter two"],
  [["-u", "me:hunter-two"], ["-u", `me:${S0}`], "hunter-two"],
  [['"{\\"apiKey\\":\\"hunter-two\\"}"'], [`"{\\"apiKey\\":\\"${S0}\\"}"`], "hunter-two"],
  [["postgres://app:hunter/two@db/shop"], [`postgres://app:${S0}@db/shop`], "hunter/two"],
  [
    ["postgresql://postgres:postgres@localhost/shop"],
    [`postgresql://postgres:${S0}@localhost/shop`],
    "postgres",
  ],
  [["--password=root"], [`--password=${S0}`], "root"],
  [[KEY], [S0], KEY],
  [[`${KEY}==`], [S0], `${KEY}==`],
  [["-k", "3f786850e387550fdab836ed7e6dc881"], ["-k", S0], "3f786850e387550fdab836ed7e6dc881"],
])("the secret in the arguments %j moves out", (args, expected, value) => {
  expect(convert({ command: "run", args })).toMatchObject({ server: { args: expected }, values: [value] });
});

test.each([
  ["GITHUB_PERSONAL_ACCESS_TOKEN", "hunter-two", S0, "hunter-two"],
  ["PGPASSWORD", "/slash", S0, "/slash"],
  ["PGPASSWORD", "postgres", S0, "postgres"],
  ["DB", "Server=db;Password=admin;Port=1", `Server=db;Password=${S0};Port=1`, "admin"],
  ["PGPASSWORD", "postgres1", S0, "postgres1"],
  ["PGPASSWORD", "sunshine", S0, "sunshine"],
  ["WHATEVER", KEY, S0, KEY],
  ["AUTH_HEADER", `Bearer ${KEY}`, `Bearer ${S0}`, KEY],
  ["AUTH_HEADER", "Bearer hunter-two", `Bearer ${S0}`, "hunter-two"],
  ["DB", "Server=db;Password=two words;Port=1", `Server=db;Password=${S0};Port=1`, "two words"],
  ["DSN", "me:hunter-two@tcp(db:3306)/shop", `me:${S0}@tcp(db:3306)/shop`, "hunter-two"],
  ["ORACLE", "me/hunter-two@db:1521/shop", `me/${S0}@db:1521/shop`, "hunter-two"],
  ["PROJECT_KEY", KEY, S0, KEY],
  ["WOLFRAM_APP_ID", KEY, S0, KEY],
  ["TOKEN", ` ${KEY} `, ` ${S0} `, KEY],
  ["DATABASE_URL", "mysql://root:hunter-two@db/x", `mysql://root:${S0}@db/x`, "hunter-two"],
  ["HEADERS", '{"Authorization": "Bearer hunter-two"}', `{"Authorization": "Bearer ${S0}"}`, "hunter-two"],
])("the secret in %s moves out", (name, text, expected, value) => {
  expect(convert({ command: "run", env: { [name]: text } })).toMatchObject({
    server: { env: { [name]: expected } },
    values: [value],
  });
});

test("plain settings stay plain, since a vault value is blanked from results", () => {
  const env = {
    AWS_REGION: "eu-central-1",
    LOG_LEVEL: "debug",
    USE_AUTH: "true",
    MAX_TOKENS: "100000",
    API_KEY: "",
    TOKEN_FILE: "token.json",
    GOOGLE_APPLICATION_CREDENTIALS: "/home/me/key.json",
    JIRA_PROJECT_KEY: "PROJ",
    AZURE_TENANT_ID: "0a1b2c3d-1111-4222-8333-4d5e6f7a8b9c",
    AIRTABLE_BASE_ID: KEY,
    AUTH: "disabled",
    GMAIL_CREDENTIALS: "credentials.json",
    SSH_KEY: "keys/id_rsa",
    AUTH_MODE: "interactive",
    MODEL: "Meta-Llama-3-70B-Instruct",
    MEMORY_FILE_PATH: `/tmp/${KEY}/memory.json`,
    BASE_URL: "https://a.example/v1?x=1",
  };
  const args = [
    "-y",
    "--no-auth",
    "@scope/server-name@2026.8.31",
    "--port",
    "8080",
    "--user",
    "1000:1000",
    "ghcr.io/some/image:v1.2.3",
    "C:\\Users\\me",
    `mcp/image@sha256:${"3f78a".repeat(12)}`,
    `--project-ref=${KEY}`,
    "--workspace-id",
    KEY,
    `https://a.example/mcp?project_ref=${KEY}`,
    "--key-file",
    "a.pem",
    "--auth",
    "--verbose",
  ];
  expect(convert({ command: "npx", args, env })).toMatchObject({ server: { args, env }, values: [] });
});

test("whatever the text, filling the vault's values back in gives what the client would have passed", () => {
  const piece = fc.constantFrom(
    KEY,
    "$",
    "$1",
    "$$",
    ref("X"),
    "$HOME",
    "token",
    "--password",
    "=",
    ":",
    " ",
    '"',
    "'",
    "Bearer ",
    "https://",
    "u:p@",
    ";pwd=",
    '\\"',
    "@tcp(",
    "/",
    "?",
    "&",
    ";",
    "a",
    "\n",
    "é",
  );
  const text = fc.array(piece, { maxLength: 9 }).map((pieces) => pieces.join(""));
  fc.assert(
    fc.property(fc.array(text, { minLength: 1, maxLength: 3 }), text, (args, TOKEN) => {
      const { server, values } = convert({ command: "run", args, env: { TOKEN } }, { client: "codex" });
      const fill = (written) =>
        parseText(written)
          .map((part) => (part.secret ? values[Number(part.secret.slice(1))] : part))
          .join("");
      expect([server.args.map(fill), fill(server.env.TOKEN)]).toEqual([args, TOKEN]);
      for (const value of values) expect(value).toMatch(/^[^\s\0](?:[^\0]*[^\s\0])?$/);
    }),
    { seed: 7, numRuns: 3000 },
  );
});

test.each([
  ["claude-code", `${ref("A")} ${ref("B:-b")} $A`, "a b $$A"],
  ["gemini", `$A ${ref("A")}`, "a a"],
  ["cursor", `${ref("env:A")} ${ref("userHome")} ${ref("workspaceFolderBasename")}`, "a /home/me shop"],
  ["vscode", `${ref("workspaceFolder")}${ref("/")}x`, "/work/shop/x"],
  ["vscode", "~/notes", "/home/me/notes"],
  ["claude-desktop", ref("A"), `$${ref("A")}`],
  ["codex", ref("A"), `$${ref("A")}`],
  ["claude-code", `Authorization:${ref("OWN")}`, `Authorization:$${ref("OWN")}`],
])("%s reads %s as it would itself", (client, written, expected) => {
  const at = { client, project: "/work/shop", env: { A: "a" } };
  expect(convert({ command: "run", args: [written], env: { OWN: "x" } }, at).server).toMatchObject({
    args: [expected],
    cwd: "/work/shop",
  });
});

test("an unset variable and an input wait for a vault value", () => {
  const { server, secrets } = convert({ command: "run", env: { A: ref("UNSET"), B: ref("input:api-key") } });
  expect(server.env).toEqual({ A: S0, B: S1 });
  expect(secrets).toEqual([{ label: "UNSET" }, { label: "api-key" }]);
});

test("a remote's secrets move out of its address and headers", () => {
  const url = `https://me:p%40ss@a.example/s/${KEY}/mcp?token=a%2Bb-c&v=$1#top`;
  expect(
    convert({ type: "streamable-http", url, headers: { "X-Region": "eu", Cookie: "id=abcdef" } }),
  ).toMatchObject({
    server: {
      url: `https://a.example/s/${S0}/mcp?token=${S1}&v=$$1`,
      transport: "http",
      headers: { "x-region": "eu", cookie: ref("S2") },
    },
    auth: "basic:S3",
    values: [KEY, "a+b-c", "id=abcdef", "me:p@ss"],
  });
});

test("Codex's and Gemini CLI's own fields are read", () => {
  const url = "https://a.example/mcp";
  const codex = {
    url,
    bearer_token_env_var: "T",
    env_http_headers: { "X-Org": "ORG" },
    http_headers: { A: "b" },
    tool_timeout_sec: 90,
    disabled_tools: ["drop"],
  };
  expect(convert(codex, { client: "codex", env: { T: "hunter-two", ORG: "shop" } })).toMatchObject({
    server: { headers: { authorization: `Bearer ${S0}`, "x-org": "shop", a: "b" } },
    values: ["hunter-two"],
    timeoutMs: 90_000,
    tools: { exclude_tools: ["drop"] },
  });
  expect(convert({ command: "run", env_vars: ["A", "B"] }, { env: { A: "a" } }).server.env).toEqual({
    A: "a",
  });
  expect(convert({ httpUrl: url, timeout: 5000, includeTools: ["read"] })).toMatchObject({
    server: { transport: "http" },
    timeoutMs: 5000,
    tools: { include_tools: ["read"] },
  });
  expect([{ url }, { serverUrl: url, type: "SSE" }].map((entry) => convert(entry).server.transport)).toEqual([
    undefined,
    "sse",
  ]);
});

test("relative paths keep their folder, and an envFile is read as Windows saves it", () => {
  const project = temporaryFolder();
  writeFileSync(join(project, ".env"), '\ufeffexport API_TOKEN="hunter-two"\r\n# note\r\nMODE=file\r\n');
  expect(
    convert({ command: "./bin/run", envFile: ".env", env: { MODE: "entry" } }, { project }),
  ).toMatchObject({
    server: { command: join(project, "bin/run"), cwd: project, env: { API_TOKEN: S0, MODE: "entry" } },
    values: ["hunter-two"],
    followsFolder: false,
  });
  expect(convert({ command: 'npx -y files "."' }, { folders: [project] })).toMatchObject({
    server: { command: "npx", args: ["-y", "files", "."], cwd: project },
    followsFolder: true,
  });
});

test.each([
  [{}, /neither a command nor a url/],
  [{ command: "run", args: "a b" }, /args does not fit/],
  [{ command: ref("UNSET") }, /command holds/],
  [{ url: `https://${ref("UNSET")}/mcp` }, /known host/],
  [{ type: "ws", url: "ws://a.example" }, /Its type/],
  [{ command: "run", sandboxEnabled: true }, /sandbox/],
  [{ url: "https://a.example", headersHelper: "make-headers" }, /headers come from a command/],
  [{ command: "run", envFile: "/no/such/file" }, /cannot be read/],
])("%j is refused with its reason", (entry, reason) => {
  expect(() => convert(entry)).toThrow(reason);
});

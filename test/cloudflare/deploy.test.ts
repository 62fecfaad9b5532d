import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { startWorkerd } from "../../deploy/cloudflare/workerd.js";
import { runCli } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { mockCloudflare } from "../support/cloudflare-api.js";
import { temporaryFolder } from "../support/storage.js";

const DEPLOY = fileURLToPath(new URL("../../deploy/cloudflare/deploy.js", import.meta.url));
const SLOW = { timeout: 480_000 };

/** A computer with a home of its own, whose wrangler reaches only the mock. */
function computer(api, moreEnv = {}) {
  const home = temporaryFolder();
  const data = join(home, "data");
  const folder = join(data, "cloudflare/grammar.acct");
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    GRAMMAR_DATA: data,
    CLOUDFLARE_API_BASE_URL: api.url,
    CLOUDFLARE_API_TOKEN: "mock",
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_SEND_ERROR_REPORTS: "false",
    ...moreEnv,
  };
  async function deploy(...words) {
    const child = spawn(process.execPath, [DEPLOY, ...words], {
      cwd: home,
      env,
      stdio: ["ignore", "pipe", "pipe"],
    });
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "exit"),
    ]);
    return { code, said: stdout + stderr };
  }
  const key = (name) => readFileSync(join(folder, `${name}.key`), "utf8").trim();
  return { home, data, folder, deploy, key };
}

const filesWith = (folder, secret) =>
  readdirSync(folder, { recursive: true }).filter(
    (name) =>
      statSync(join(folder, name)).isFile() && readFileSync(join(folder, name), "utf8").includes(secret),
  );

/** Runs the code that was uploaded, with the variables and secrets that it was given. */
async function run(api, data, port) {
  const { modules, variables } = api.workers.get("grammar");
  const folder = temporaryFolder();
  // The secrets' file lies beside them as they are uploaded.
  expect(modules.map(([name]) => name).sort()).toEqual(["quickjs.wasm", "worker.js"]);
  for (const [name, bytes] of modules) writeFileSync(join(folder, name), bytes);
  const bundle = join(folder, "worker.js");
  const worker = await startWorkerd({ bundle, data, port, variables });
  onTestFinished(worker.close);
  return { ...worker, ...clientOf(worker.url, { "x-terminal-key": variables.TERMINAL_KEY }) };
}

test(
  "a dry run passes wrangler's, a bad setting stops sooner, and neither changes anything",
  SLOW,
  async () => {
    const api = await mockCloudflare();
    // What `npm run deploy --dry-run` passes on.
    const { deploy, data } = computer(api, { npm_config_dry_run: "true" });
    const dry = await deploy("--retain-days", "30");
    expect(dry).toMatchObject({
      code: 0,
      said: expect.stringMatching(/env\.SERVER[\s\S]*--dry-run: exiting now/),
    });
    for (const [words, cause] of [
      [["--dry-run", "--limit", "nothing=1"], "--limit"],
      [["--embeddings", "./model"], "address"],
      [["--allow-exec"], "only some of the flags"],
      [["--name", "../x"], "--name"],
    ])
      expect(await deploy(...words)).toMatchObject({ code: 1, said: expect.stringContaining(cause) });
    expect([api.requests, existsSync(data)]).toEqual([[], false]);
  },
);

test(
  "the keys are made once and kept privately, and change only by a rotation that loses nothing",
  SLOW,
  async () => {
    const api = await mockCloudflare();
    const { home, data, folder, deploy, key } = computer(api, { CLOUDFLARE_ACCOUNT_ID: "acct" });
    const variables = () => api.workers.get("grammar").variables;
    // As for an account with no workers.dev name, wrangler fails after the upload.
    api.failing = /GET .*workers\/subdomain/;
    expect((await deploy()).code).toBe(1);
    const uploaded = variables();
    api.failing = undefined;
    const first = await deploy("--retain-days", "30", "--limit", "tags=5", "--limit", "call_depth=4");
    expect(first.code, first.said).toBe(0);
    expect(first.said).toMatch(
      /grammar open[\s\S]*https:\/\/grammar\.someone\.workers\.dev\/mcp[\s\S]*machine join/,
    );
    const keys = { TERMINAL_KEY: key("owner"), GRAMMAR_VAULT_KEY: key("vault") };
    expect(uploaded).toEqual(keys);
    expect(variables()).toEqual({ ...keys, GRAMMAR_RETAIN_DAYS: "30", GRAMMAR_LIMIT: "tags=5,call_depth=4" });
    for (const name of ["owner", "vault"]) {
      expect(first.said).not.toContain(key(name).slice(0, 12));
      expect(filesWith(home, key(name))).toEqual([`data/cloudflare/grammar.acct/${name}.key`]);
      expect(statSync(join(folder, `${name}.key`)).mode & 0o777).toBe(0o600);
      expect(api.workers.get("grammar").bindings).toContainEqual(
        expect.objectContaining({ type: "secret_text", text: key(name) }),
      );
    }
    const storage = temporaryFolder();
    const worker = await run(api, storage);
    await worker.result("VAULT_SET", {
      name: "KEPT",
      value: "a secret worth keeping",
      hosts: ["example.com"],
    });
    const publicKey = async (server) =>
      (await server.get("/api/work/audit/checkpoint")).checkpoint.public_key;
    const signedBy = await publicKey(worker);

    const other = computer(api);
    expect(await other.deploy("--limit", "")).toMatchObject({
      code: 0,
      said: expect.stringContaining("unchanged"),
    });
    expect(variables()).toEqual({ ...keys, GRAMMAR_RETAIN_DAYS: "30", GRAMMAR_LIMIT: "" });
    expect(api.workers.get("grammar").migrations).toHaveLength(1);

    // The owner key goes only to an address that was deployed.
    const grammar = (...words) => runCli(words, { env: { GRAMMAR_DATA: data, GRAMMAR_URL: worker.url } });
    expect((await grammar("vault", "list")).stderr).toContain("Set GRAMMAR_TOKEN or TERMINAL_KEY");
    expect((await deploy("--public-url", worker.url)).code).toBe(0);
    expect((await grammar("vault", "list")).stdout).toContain("KEPT");
    expect((await grammar("key")).stdout.trim()).toBe(keys.TERMINAL_KEY);

    writeFileSync(join(folder, "vault.key"), "a key from before another computer's rotation");
    expect(await deploy("--rotate", "vault")).toMatchObject({
      code: 1,
      said: expect.stringContaining("not on this"),
    });
    writeFileSync(join(folder, "vault.key"), keys.GRAMMAR_VAULT_KEY);
    expect(variables()).toMatchObject(keys);
    api.failing = /GET .*workers\/subdomain/;
    expect((await deploy("--rotate", "vault")).code).toBe(1);
    api.failing = undefined;
    expect((await deploy()).said).toContain("A rotation was cut off");
    for (const name of ["vault", "owner"]) expect((await deploy("--rotate", name)).code).toBe(0);
    expect(variables()).toMatchObject({ TERMINAL_KEY: key("owner"), GRAMMAR_VAULT_KEY: key("vault") });
    expect(Object.values(keys)).not.toContain(key("owner"));
    expect(filesWith(folder, keys.GRAMMAR_VAULT_KEY)).toEqual([expect.stringContaining("vault.key.until-")]);
    await worker.close();
    expect(await publicKey(await run(api, storage))).toBe(signedBy);
  },
);

test("nothing is deployed while it is unclear whose Worker has the name", SLOW, async () => {
  const api = await mockCloudflare();
  const { deploy, folder } = computer(api, { CLOUDFLARE_ACCOUNT_ID: "acct" });
  const refusal = (cause) => ({ code: 1, said: expect.stringContaining(cause) });
  api.failing = /secrets/;
  expect(await deploy()).toMatchObject(refusal("secrets could not be listed"));
  api.failing = undefined;
  api.workers.set("grammar", { bindings: [], migrations: [] });
  expect(await deploy()).toMatchObject(refusal("another program"));
  api.accounts.push("second");
  expect(await computer(api).deploy()).toMatchObject(refusal("CLOUDFLARE_ACCOUNT_ID"));
  expect(await computer(api, { CLOUDFLARE_API_TOKEN: undefined }).deploy()).toMatchObject(
    refusal("not logged in"),
  );
  expect([api.requests.filter((line) => !line.startsWith("GET")), existsSync(folder)]).toEqual([[], false]);
});

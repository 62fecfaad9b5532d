import { expect, test } from "vitest";
import { serverAndCli } from "../support/cli.js";
import { beginLogin, MACHINE, startProvider } from "../support/oauth.js";
import { block, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const hosts = ["127.0.0.1"];
const setSecret = (server, name) => server.result("VAULT_SET", { name, value: "made-up-Xk29q7Lw", hosts });
const shop = (upstream, auth) => ({
  key: "SHOP",
  type: "http",
  target: `GET ${upstream.url}/`,
  auth,
  provider: "shop",
  content: block({ WHAT: "List the marmalades." }),
});
const stateOf = async (client, key) => {
  const { test_state, needs } = await client.result("DIR_GET", [key]);
  return [test_state, ...needs];
};

test("a row says what it needs wherever it is shown, and is neither proved nor tested meanwhile", async () => {
  const { server, grammar } = await serverAndCli();
  let calls = 0;
  const upstream = await startUpstream(() => ({ calls: ++calls }));
  await setSecret(server, "SHOP_KEY");
  await server.putRow(shop(upstream, "bearer:SHOP_KEY"));
  await server.putRow({ key: "ERRAND", type: "flow", provider: "shop", content: block({}, "SHOP:") });
  for (const key of ["SHOP", "ERRAND"]) await server.result("DIR_TEST", [key]);
  expect(await stateOf(server, "ERRAND")).toEqual(["green"]);

  await server.result("VAULT_DELETE", ["SHOP_KEY"]);
  const lacking = { test_state: "untested", needs: ["SHOP_KEY"] };
  for (const key of ["SHOP", "ERRAND"]) {
    expect(await server.result("DIR_GET", [key])).toMatchObject(lacking);
    expect(await server.result("DIR_TEST", [key])).toMatchObject(lacking);
  }
  for (const [key, args] of [
    ["DIR_LIST", {}],
    ["DIR_LIST", { brief: true }],
    ["DIR_BROWSE", {}],
    ["DIR_SEARCH", { q: "shop" }],
  ]) {
    expect((await server.result(key, { ...args, provider: "shop" })).rows).toMatchObject([lacking, lacking]);
    expect((await server.result(key, { ...args, test_state: "green" })).rows).toEqual([]);
  }
  expect((await server.result("GRAMMAR", {})).test_states).toMatchObject({ green: 0, red: 0 });
  for (const page of ["directory/SHOP", "directory?provider=shop"])
    expect((await server.get(`/console/${page}`)).http.text).toMatch(
      /needs secret.*SHOP_KEY|SHOP_KEY.*needs secret/s,
    );
  const [shown, found, all, named] = await Promise.all(
    [["show", "SHOP"], ["search", "marmalades"], ["test"], ["test", "SHOP"]].map((args) => grammar(args)),
  );
  expect(shown.stdout).toMatch(/test +untested\nneeds +SHOP_KEY/);
  expect(found.stdout).toContain("SHOP (read, needs SHOP_KEY)");
  expect(all).toMatchObject({ code: 0, stdout: expect.stringMatching(/skipped +SHOP: .*SHOP_KEY/) });
  expect(named).toMatchObject({ code: 1, stdout: expect.stringMatching(/untested SHOP\n.*SHOP_KEY/) });
  expect(calls).toBe(2);

  await setSecret(server, "SHOP_KEY");
  expect(await stateOf(server, "SHOP")).toEqual(["green"]);
});

test("what a row needs follows a token's own names, logins and a model's key", async () => {
  const server = await startServer();
  const upstream = await startUpstream();
  const { hash } = await server.putRow(shop(upstream, "bearer:SHOP_KEY"));
  await setSecret(server, "SHOP_KEY_BOT");
  const bot = await mint(server, "act", { vault: { SHOP_KEY: "SHOP_KEY_BOT" } });
  expect((await bot.result("DIR_TEST", ["SHOP"])).test_state).toBe("green");
  expect(await stateOf(bot, "SHOP")).toEqual(["green"]);
  expect(await stateOf(server, "SHOP")).toEqual(["untested", "SHOP_KEY"]);
  await server.result("VAULT_DELETE", ["SHOP_KEY_BOT"]);
  expect(await stateOf(bot, "SHOP")).toEqual(["untested", "SHOP_KEY_BOT"]);

  // A plain secret is no login, though it has the name.
  await setSecret(server, "SHOP_KEY");
  const patch = { key: "SHOP", expected_hash: hash, auth: "oauth:SHOP_KEY" };
  expect((await server.result("DIR_PATCH", patch)).needs).toEqual(["SHOP_KEY"]);
  await server.result("VAULT_DELETE", ["SHOP_KEY"]);
  const provider = await startProvider();
  const request = { ...MACHINE, client_credentials: true, issuer: provider.issuer, hosts };
  const login = await beginLogin(server, "SHOP_KEY", { ...request, redirect_uri: undefined });
  expect(login.ok, login.http.text).toBe(true);
  expect(await stateOf(server, "SHOP")).toEqual(["untested"]);

  const target = `openai-compatible/any url=${upstream.url} key=MODEL_KEY`;
  await server.putRow({ key: "ASK", type: "agent", target, content: block({}, "Be brief.") });
  expect(await stateOf(server, "ASK")).toEqual(["untested", "MODEL_KEY"]);
});

test("a secret that is set again keeps its hosts, unless they are replaced or cleared", async () => {
  const { server, grammar } = await serverAndCli();
  const held = async () => (await server.result("VAULT_LIST", { name: "K" })).secrets[0].hosts;
  const inConsole = (fields) =>
    server.request("POST", "/console/actions/vault-set", { name: "K", value: "third", hosts: "", ...fields });
  await setSecret(server, "K");
  expect(await server.request("PUT", "/api/vault/K", { value: "second" })).toMatchObject({ hosts });
  await server.dispatch({ key: "VAULT_SET", body: "K|second" });
  expect((await grammar(["vault", "set", "K"], { input: "again" })).stdout).toContain("for 127.0.0.1");
  expect((await inConsole()).http.text).toContain("K is stored");
  expect(await held()).toEqual(hosts);
  for (const clear of [
    () => server.result("VAULT_SET", { name: "K", value: "fourth", hosts: [] }),
    () => grammar(["vault", "set", "K", "--no-host"], { input: "again" }),
    () => inConsole({ unbound: "on" }),
  ]) {
    await setSecret(server, "K");
    await clear();
    expect(await held()).toEqual([]);
  }
});

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import { serverAndCli } from "./cli.js";
import { temporaryFolder } from "./storage.js";

const require = createRequire(import.meta.url);
const SCRIPTS = {
  filesystem: require.resolve("@modelcontextprotocol/server-filesystem/dist/index.js"),
  memory: require.resolve("@modelcontextprotocol/server-memory/dist/index.js"),
  everything: require.resolve("@modelcontextprotocol/server-everything/dist/index.js"),
};

/** The entry of one of the protocol's own servers: filesystem, memory or everything. */
export const realServer = (name, args = [], env) => ({
  command: process.execPath,
  args: [SCRIPTS[name], ...args],
  env,
});

/** Starts an entry with the official client, as an editor would. */
export async function launch({ command, args, env }, home, capabilities = {}) {
  const client = new Client({ name: "test", version: "1" }, { capabilities });
  onTestFinished(() => client.close());
  await client.connect(
    new StdioClientTransport({ command, args, env: { HOME: home, ...env }, cwd: home, stderr: "ignore" }),
  );
  return client;
}

/** A server, and a command line whose home and working folders are temporary. */
export async function clientHome() {
  const { server, grammar } = await serverAndCli();
  const home = temporaryFolder();
  const project = join(home, "project");
  mkdirSync(project);
  return {
    server,
    home,
    project,
    grammar: (args, env, input) =>
      grammar(args, {
        cwd: project,
        input,
        env: { HOME: home, XDG_CONFIG_HOME: join(home, ".config"), ...env },
      }),
    read: (name) => readFileSync(join(home, name), "utf8"),
    write(name, content) {
      const path = join(home, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content, null, 2));
      return path;
    },
    upstreams: async () =>
      (await server.result("DIR_UPSTREAMS", {})).upstreams.map(({ name }) => name).sort(),
    vaultNames: async () => (await server.result("VAULT_LIST", {})).secrets.map(({ name }) => name),
  };
}

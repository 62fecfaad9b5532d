import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { inject } from "vitest";
import { DataFolder } from "../../../src/hosts/node/data-folder.js";
import { logStream } from "../../../src/hosts/node/log-stream.js";
import { resolveSettings } from "../../../src/hosts/node/settings.js";
import { variableOf } from "../../../src/hosts/shared/settings.js";
import { tryParseJson } from "../../../src/kernel/json.js";
import { variablesOf } from "../../../src/programs/launch.js";
import { callWrapper, clock, needsNode, running } from "./running.js";

const WRAPPER = fileURLToPath(new URL("./wrapper.js", import.meta.url));
const NODE_ONLY = ["workspace", "allow-exec", "sandbox-allow", "host", "database-url", "query-database-url"];

const MACHINES_AUTHORITIES = process.env.NODE_EXTRA_CA_CERTS;

/** A test names its own certificate authority as it would to Node. */
function testsAuthority() {
  const file = process.env.NODE_EXTRA_CA_CERTS;
  return file === MACHINES_AUTHORITIES ? [] : [readFileSync(file, "utf8")];
}

export const starts = { count: 0 };

/** The variables for the settings that `startServer` takes. */
export function variablesOfSettings({ limits = {}, ownerKey, vaultKey, oldVaultKey, ...settings }) {
  return {
    ...variablesOf({ ...resolveSettings({ "log-level": "error" }, {}), port: 0, ...settings }),
    GRAMMAR_LIMIT: Object.entries(limits)
      .map((pair) => pair.join("="))
      .join(),
    TERMINAL_KEY: ownerKey,
    GRAMMAR_VAULT_KEY: vaultKey,
    GRAMMAR_OLD_VAULT_KEY: oldVaultKey,
  };
}

/** The variables for the flags of `grammar serve`. */
export function variablesOfFlags(flags) {
  const isFlag = (word) => word?.startsWith("--");
  const valueAt = (index) => (index === flags.length || isFlag(flags[index]) ? "true" : flags[index]);
  return Object.fromEntries(
    flags.flatMap((word, index) => (isFlag(word) ? [[variableOf(word.slice(2)), valueAt(index + 1)]] : [])),
  );
}

/**
 * The real bundle under workerd. Its keys and its address are kept in the data folder as Node's are, so that commands
 * find it there, and its log goes to this process's.
 */
export async function startOnWorkerd(data, given) {
  const refused = NODE_ONLY.find((flag) => given[variableOf(flag)]);
  if (refused) throw needsNode(`sets --${refused}, which a Worker cannot have`);
  if (running.has(data)) throw needsNode("starts a second node, and a Durable Object is one");
  const { GRAMMAR_PORT, GRAMMAR_TRUST_PROXY, GRAMMAR_NO_SANDBOX, ...settings } = given;
  const folder = new DataFolder(data);
  const ownerKey = given.TERMINAL_KEY ?? folder.key("owner");
  const variables = {
    // As on Node, where the directory is open while only this computer can reach it.
    GRAMMAR_PUBLIC_DIRECTORY: String(!given.GRAMMAR_PUBLIC_URL && !given.GRAMMAR_ALLOW_HOST),
    ...settings,
    TEST_TRUSTS_PROXY: GRAMMAR_TRUST_PROXY,
    TERMINAL_KEY: ownerKey,
    GRAMMAR_VAULT_KEY: given.GRAMMAR_VAULT_KEY ?? folder.key("vault"),
  };
  // Loaded here, since the other projects run without Cloudflare's tools.
  const { startWorkerd } = await import("../../../deploy/cloudflare/workerd.js");
  const { url, child, close } = await startWorkerd({
    bundle: inject("bundle"),
    wrapper: WRAPPER,
    data,
    port: Number(GRAMMAR_PORT ?? 0),
    variables: Object.fromEntries(Object.entries(variables).filter(([, value]) => value)),
    authorities: testsAuthority(),
    stdio: "pipe",
  });
  starts.count++;
  running.set(data, url);
  const addressFile = join(data, "server.json");
  writeFileSync(addressFile, JSON.stringify({ url, pid: child.pid, database: null }));
  child.once("exit", () => {
    running.delete(data);
    rmSync(addressFile, { force: true });
  });
  for (const stream of [child.stdout, child.stderr]) createInterface(stream).on("line", relay);

  if (clock.aheadMs) await callWrapper(url, "clock", clock);
  const health = await (await fetch(`${url}/healthz`)).json();
  if (health.ok) return { url, ownerKey, child, close };
  await close();
  throw Object.assign(new Error(health.message), { code: health.error, fix: health.fix });
}

function relay(line) {
  const entry = tryParseJson(line);
  if (entry?.level) logStream.write(entry);
  else process.stderr.write(`${line}\n`);
}

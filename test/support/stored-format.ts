import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { expect } from "vitest";
import { envOf, runCli } from "./cli.js";
import { temporaryFolder } from "./storage.js";

/** A folder of `test/fixtures`, which holds what an older build stored. */
export function storedFormat(folder) {
  const pathOf = (name) => fileURLToPath(new URL(`../fixtures/${folder}/${name}`, import.meta.url));
  const facts = JSON.parse(readFileSync(pathOf("facts.json"), "utf8"));

  function withKeys(storage) {
    writeFileSync(join(storage.data, "owner.key"), facts.owner_key);
    writeFileSync(join(storage.data, "vault.key"), facts.vault_key);
    return storage;
  }

  function unpackFile(name, into = temporaryFolder()) {
    writeFileSync(join(into, name), gunzipSync(readFileSync(pathOf(`${name}.gz`))));
    return join(into, name);
  }

  function unpack() {
    const data = temporaryFolder();
    unpackFile("grammar.db", data);
    return withKeys({ data });
  }

  async function expectChainVerifies(server) {
    const file = pathOf("checkpoint.json");
    const { public_key } = JSON.parse(readFileSync(file, "utf8"));
    expect((await server.get("/api/work/audit/checkpoint")).checkpoint.public_key).toBe(public_key);
    const verified = await runCli(["audit", "verify", "--payloads", "--checkpoint", file], {
      env: envOf(server.storage),
    });
    expect(verified.code, verified.stderr).toBe(0);
  }

  return { facts, pathOf, withKeys, unpackFile, unpack, expectChainVerifies };
}

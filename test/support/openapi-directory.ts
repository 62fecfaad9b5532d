import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import type { Conversion } from "../../src/features/import/openapi/convert.js";
import type { clientOf } from "./client.js";
import { importOpenApi } from "./openapi.js";
import { temporaryFolder } from "./storage.js";

type Client = ReturnType<typeof clientOf>;

const BATCH_ROWS = 200;
const FILES = {
  slack: "slack.swagger2.json",
  docker: "docker-engine.swagger2.yaml",
  twilio: "twilio.json",
  paypal: "paypal-orders.json",
  xero: "xero-accounting.yaml",
  openai: "openai.yaml",
  discord: "discord.json",
  resend: "resend.yaml",
};

/** The folder of real data, which is not part of the project. Tests that need it skip without it. */
export const realData = process.env.GRAMMAR_TEST_DATA;

/** The value that `storeConversion` puts in the vault under a name. */
export const secretFor = (name: string) => `test-value-of-${name.toLowerCase()}`;

/** Puts a conversion's rows in a server, all of them or the test fails, and sets their vault names. */
export async function storeConversion(server: Client, { source, rows, secrets }: Conversion) {
  for (let start = 0; start < rows.length; start += BATCH_ROWS) {
    const report = await server.result("DIR_MERGE", { source, rows: rows.slice(start, start + BATCH_ROWS) });
    expect(report.skipped).toEqual([]);
  }
  for (const { name, hosts } of secrets) await server.setSecret(name, secretFor(name), hosts);
}

/** Converts the nine real descriptions. They name live hosts, so each is pointed at `mockUrl/<provider>`. */
export async function convertRealApis(mockUrl: string, cleanUp = onTestFinished) {
  if (!realData) throw new Error("Set GRAMMAR_TEST_DATA to the folder that holds openapi/.");
  const unpacked = temporaryFolder(cleanUp);
  execFileSync("tar", ["-xzf", join(realData, "openapi", "digitalocean.tar.gz"), "-C", unpacked]);
  const files = [
    ...Object.entries(FILES).map(([provider, name]) => [provider, join(realData, "openapi", name)]),
    ["digitalocean", join(unpacked, "specification", "DigitalOcean-public.v2.yaml")],
  ];
  const imported: (Conversion & { provider: string; file: string })[] = [];
  for (const [provider, file] of files) {
    const [conversion] = await importOpenApi([file], { provider, baseUrl: `${mockUrl}/${provider}` });
    imported.push({ ...conversion, provider, file });
  }
  return imported;
}

/** Puts them in a server. */
export async function importRealApis(server: Client, mockUrl: string, cleanUp = onTestFinished) {
  const apis = await convertRealApis(mockUrl, cleanUp);
  // Converting held the thread, which has yet to learn that the server closed an idle connection meanwhile.
  await sleep(100);
  for (const api of apis) await storeConversion(server, api);
  return apis;
}

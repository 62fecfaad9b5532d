import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { consent, MACHINE, startProtected, startProvider } from "../support/oauth.js";
import { startCluster } from "../support/postgres-cluster.js";
import { temporaryFolder } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

// What a guide needs beside the server. Each starts it on loopback, and gives the variables that name it.

export async function postgres(cleanUp) {
  const cluster = await startCluster(temporaryFolder(cleanUp), { flags: ["-F"] });
  cleanUp(() => cluster.stop());
  return { POSTGRES: new URL(cluster.url).host };
}

export async function oauth(cleanUp) {
  const reports = { grant_types: ["client_credentials"], redirect_uris: [], response_types: [] };
  const provider = await startProvider([{ ...MACHINE, ...reports, client_id: "reports" }], cleanUp);
  const api = await startProtected(provider, undefined, cleanUp);
  const browser = await startUpstream(
    async ({ body }) => (await fetch(await consent(String(body)))).text(),
    cleanUp,
  );
  return {
    ISSUER: provider.issuer,
    API: api.url,
    BROWSER_AT: browser.url,
    CLIENT_SECRET: MACHINE.client_secret,
  };
}

/** Imported on use, since the other guides need none of Cloudflare's tools. */
export async function cloudflare(cleanUp) {
  const { bundle } = await import("../../deploy/cloudflare/bundle.js");
  const { startWorkerd } = await import("../../deploy/cloudflare/workerd.js");
  const data = temporaryFolder(cleanUp);
  const variables = { TERMINAL_KEY: randomUUID(), GRAMMAR_VAULT_KEY: randomUUID() };
  const { url, close } = await startWorkerd({
    bundle: await bundle(join(data, "worker.js")),
    data,
    variables,
  });
  cleanUp(close);
  return { WORKER: url, OWNER_KEY: variables.TERMINAL_KEY, VAULT_KEY: variables.GRAMMAR_VAULT_KEY };
}

import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const NO_WORKER = [404, 10007, "This Worker does not exist on your account."];

/** As much of Cloudflare's API as wrangler uses to deploy, on loopback. `failing` matches the paths that it refuses. */
export async function mockCloudflare() {
  const api = { url: "", accounts: ["acct"], workers: new Map(), failing: undefined, requests: [] };

  async function upload(name, request) {
    const headers = { "content-type": request.headers["content-type"] };
    const form = await new Response(await buffer(request), { headers }).formData();
    const metadata = JSON.parse(form.get("metadata"));
    const earlier = api.workers.get(name);
    const kept = (earlier?.bindings ?? []).filter(
      ({ name, type }) =>
        metadata.keep_bindings?.includes(type) && !metadata.bindings.some((b) => b.name === name),
    );
    const bindings = [...kept, ...metadata.bindings];
    api.workers.set(name, {
      bindings,
      variables: Object.fromEntries(
        bindings.filter(({ text }) => text !== undefined).map((b) => [b.name, b.text]),
      ),
      migrations: [...(earlier?.migrations ?? []), ...(metadata.migrations ? [metadata.migrations] : [])],
      modules: await Promise.all(
        [...form.keys()]
          .filter((part) => part !== "metadata")
          .map(async (part) => [part, Buffer.from(await form.get(part).arrayBuffer())]),
      ),
    });
    return { id: "version", deployment_id: "version", resources: { script: { etag: "etag" } } };
  }

  async function answer(path, request) {
    if (api.failing?.test(`${request.method} ${path}`)) throw [403, 10000, "The mock refuses this."];
    const accounts = api.accounts.map((id) => ({ id, name: `Account ${id}` }));
    if (path === "/accounts") return accounts;
    if (path === "/memberships") return accounts.map((account) => ({ account, roles: [] }));
    if (path.startsWith("/user")) return { email: "owner@example.com", status: "active" };
    if (path.endsWith("/workers/subdomain")) return { subdomain: "someone" };
    if (path.endsWith("/workers/scripts"))
      return [...api.workers].map(([id, { migrations }]) => ({
        id,
        migration_tag: migrations.at(-1)?.new_tag,
      }));
    const [, kind, name, rest] = /\/workers\/(scripts|services)\/([^/]+)(.*)/.exec(path) ?? [];
    if ((request.method === "PUT" && rest === "") || (request.method === "POST" && rest === "/versions"))
      return upload(name, request);
    const worker = api.workers.get(name);
    if (!worker) throw NO_WORKER;
    if (kind === "services") return { default_environment: { script: { last_deployed_from: "wrangler" } } };
    if (rest === "/secrets")
      return worker.bindings
        .filter(({ type }) => type === "secret_text")
        .map(({ name, type }) => ({ name, type }));
    return { enabled: true, previews_enabled: false, deployments: [], bindings: [] };
  }

  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, api.url);
    api.requests.push(`${request.method} ${pathname}`);
    const body = await answer(pathname, request).then(
      (result) => ({ success: true, errors: [], result }),
      ([status, code, message]) => {
        response.statusCode = status;
        return { success: false, errors: [{ code, message }], result: null };
      },
    );
    response.setHeader("content-type", "application/json").end(JSON.stringify({ ...body, messages: [] }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  api.url = `http://127.0.0.1:${server.address().port}`;
  return api;
}

/** @module-tag programs */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Agent, fetch } from "undici";
import { expect, onTestFinished, test, vi } from "vitest";
import { logStream } from "../../src/hosts/node/log-stream.js";
import { privateAuthority } from "../support/certificates.js";
import { freePort } from "../support/free-port.js";
import { addMachine, moveRow, spawnMachine } from "../support/machine.js";
import { toolRow } from "../support/mcp.js";
import { startServer } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const env = { PATH: `${process.env.PATH}:/usr/sbin` };
const isMissing = spawnSync("nginx", ["-v"], { env }).status !== 0;
/** Only Linux has further loopback addresses without set-up. */
const CLIENT = process.platform === "linux" ? "127.0.0.2" : "127.0.0.1";

/** Runs deploy/nginx.conf, with only its addresses and paths changed. */
async function startNginx({ port, plainPort, server, certificate }) {
  const folder = temporaryFolder();
  const site = readFileSync(new URL("../../deploy/nginx.conf", import.meta.url), "utf8")
    .replace(/^ *listen \[::\].*$/gm, "")
    .replace("listen 80", `listen 127.0.0.1:${plainPort}`)
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replace("127.0.0.1:8787", new URL(server.url).host)
    .replace(/\/etc\/letsencrypt\/live\/[^/]+|\/var\/log\/nginx/g, folder);
  expect(site).not.toMatch(/listen (?!127\.0\.0\.1:)/);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${name};`,
  );
  const main = `daemon off; error_log errors.log; master_process off; pid pid; events {} http { ${temporary.join(" ")}\n${site} }`;
  const files = { "main.conf": main, "fullchain.pem": certificate.cert, "privkey.pem": certificate.key };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const child = spawn("nginx", ["-p", folder, "-c", "main.conf", "-e", "stderr"], {
    env,
    stdio: ["ignore", "ignore", "inherit"],
  });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  const reader = (name) => () => readFileSync(join(folder, name), "utf8");
  return { accessLog: reader("grammar.log"), errorLog: reader("errors.log") };
}

test.skipIf(isMissing && !process.env.CI)(
  "the nginx recipe serves calls, streams, sessions and machines over HTTPS",
  async () => {
    const logged = vi.spyOn(logStream, "write").mockImplementation(() => {});
    const [port, plainPort] = [await freePort(), await freePort()];
    const url = `https://127.0.0.1:${port}`;
    // The row ends only once its progress has reached the client, so a buffer would hold both for ever.
    let release: () => void;
    const held = toolRow("HELD", (_, { progress }) => {
      progress({ message: "halfway" });
      return new Promise((resolve) => (release = () => resolve("released")));
    });
    const server = await startServer({
      publicUrl: url,
      trustProxy: ["127.0.0.1"],
      logLevel: "info",
      capabilities: [held],
    });
    const { file, certificate } = privateAuthority();
    const nginx = await startNginx({ port, plainPort, server, certificate });
    const dispatcher = new Agent({ localAddress: CLIENT, connect: { ca: readFileSync(file) } });
    onTestFinished(() => dispatcher.destroy());
    const send = (address, init = {}) =>
      fetch(new URL(address, url), { redirect: "manual", ...init, dispatcher });
    await expect.poll(async () => (await send("/healthz")).status, { timeout: 30_000 }).toBe(200);

    const owner = { "x-terminal-key": server.ownerKey };
    const call = async (headers, body = "hello") =>
      (
        await send("/api/dispatch", { method: "POST", headers, body: JSON.stringify({ key: "ECHO", body }) })
      ).json();
    const { result, receipt } = await call({ ...owner, "x-forwarded-for": "192.0.2.1" });
    expect(result).toBe("hello");
    expect(logged).toHaveBeenCalledWith(expect.objectContaining({ receipt, address: CLIENT }));
    expect(await call(owner, "x".repeat(2 ** 21))).toMatchObject({ ok: true });

    const signedIn = await send("/api/session", { method: "POST", headers: owner });
    const cookie = signedIn.headers.get("set-cookie");
    expect(cookie).toMatch(/; HttpOnly; Secure/);
    const session = { cookie: cookie.split(";")[0], "x-session-proof": (await signedIn.json()).proof };
    expect(await (await send("/console", { headers: session })).text()).toContain("Sign out");

    const { token, headers } = await mint(server, "rows:ECHO,HELD", { ttl: 600 });
    const client = new Client({ name: "test", version: "1" });
    onTestFinished(() => client.close());
    await client.connect(
      new StreamableHTTPClientTransport(new URL("/mcp", url), { fetch: send, requestInit: { headers } }),
    );
    const answer = await client.callTool({ name: "HELD" }, { onprogress: () => release() });
    expect(answer.content[0].text).toContain("released");

    expect((await send(`/web/run/ECHO?body=x&share=${token}`)).status).toBe(200);
    await expect.poll(nginx.accessLog).toContain("GET /web/run/ECHO 200");
    expect(nginx.accessLog()).not.toContain(token);
    const plain = await send(`http://127.0.0.1:${plainPort}/console`);
    expect(plain.headers.get("location")).toBe("https://grammar.example.com/console");

    const machine = spawnMachine(url, await addMachine(server), ["--allow-exec"], {
      env: { NODE_EXTRA_CA_CERTS: file },
    });
    await machine.joined();
    await moveRow(server, "LOCAL_EXEC", "laptop");
    expect(await server.result("LOCAL_EXEC", "echo through nginx")).toBe("through nginx\n");

    await client.close();
    await server.close();
    expect((await send(`/web/run/ECHO?share=${token}`)).status).toBe(502);
    await expect.poll(nginx.accessLog).toContain("GET /web/run/ECHO 502");
    expect(nginx.errorLog()).not.toContain(token);
  },
);

import { once } from "node:events";
import type { RequestListener } from "node:http";
import { createServer } from "node:net";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createSendRequest } from "../../src/hosts/node/outbound/outbound.js";
import type { OutboundRequest } from "../../src/kernel/host/host.js";
import { privateAuthority } from "../support/certificates.js";
import { listen, serve, startProxy } from "../support/loopback.js";

// The transport by itself, for what depends on the environment or cannot be seen through a door.

const echoHost: RequestListener = (request, response) => response.end(request.headers.host);

function client(options: Partial<Parameters<typeof createSendRequest>[0]> = {}) {
  const { send, close } = createSendRequest({ maxBytes: 10_000, allowPrivate: false, env: {}, ...options });
  onTestFinished(close);
  const get = async (url: string, request: Partial<OutboundRequest> = {}) => {
    const { signal } = new AbortController();
    const { body } = await send({ method: "GET", url: new URL(url), headers: {}, signal, ...request });
    return Buffer.from(body).toString();
  };
  return { get, close };
}

const failure = (cause: string, ran = false) => ({
  code: "upstream_error",
  message: expect.stringContaining(cause),
  details: { ran },
});

describe("certificates", () => {
  it.each(["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"])("trusts the authority in %s", async (variable) => {
    const { file, certificate } = privateAuthority();
    const upstream = await serve(echoHost, certificate);
    await expect(client().get(upstream.url)).rejects.toMatchObject(failure("not trusted"));
    expect(await client({ env: { [variable]: file } }).get(upstream.url)).toBe(upstream.host);
  });

  it("refuses a certificate for another name, directly and through a proxy", async () => {
    const { file, certificate } = privateAuthority("DNS:other.test");
    const upstream = await serve(echoHost, certificate);
    for (const HTTPS_PROXY of ["", (await startProxy()).url]) {
      const { get } = client({ env: { SSL_CERT_FILE: file, HTTPS_PROXY } });
      await expect(get(upstream.url)).rejects.toMatchObject(failure("for another name"));
    }
  });

  it("says so when a port does not speak TLS", async () => {
    const { host } = await serve(echoHost);
    await expect(client().get(`https://${host}`)).rejects.toMatchObject(failure("TLS handshake"));
  });
});

describe.each(["http", "https"])("an %s proxy", (scheme) => {
  async function behindProxy(password: string) {
    const { file, certificate } = privateAuthority();
    const proxy = await startProxy({
      credentials: "me:p@ss",
      certificate: scheme === "https" ? certificate : undefined,
    });
    const url = `${scheme}://me:${password}@${proxy.host}`;
    const env = { http_proxy: url, HTTPS_PROXY: url, SSL_CERT_FILE: file };
    return { proxy, env, plain: await serve(echoHost), secure: await serve(echoHost, certificate) };
  }

  it("forwards plain requests and tunnels secure ones, on connections that are reused", async () => {
    const { proxy, env, plain, secure } = await behindProxy("p%40ss");
    const { get } = client({ env });
    for (const { url, host } of [plain, plain, secure, secure]) expect(await get(`${url}/a?b`)).toBe(host);
    expect(proxy.seen).toEqual([`GET ${plain.url}/a?b`, `GET ${plain.url}/a?b`, `CONNECT ${secure.host}`]);
    expect(proxy.sockets).toHaveLength(2);
  });

  it("reports refused credentials as a request that did not run", async () => {
    const { env, plain, secure } = await behindProxy("wrong");
    for (const { url } of [plain, secure]) {
      await expect(client({ env }).get(url)).rejects.toMatchObject(failure("status 407"));
    }
  });

  it("is held to the checked address of a caller's URL", async () => {
    const { proxy, env, plain, secure } = await behindProxy("p%40ss");
    for (const [protocol, { port }] of Object.entries({ http: plain, https: secure })) {
      const url = `${protocol}://localhost:${port}`;
      await expect(client({ env }).get(url, { callerChosen: true })).rejects.toMatchObject({
        code: "forbidden",
      });
      const { get } = client({ env, allowPrivate: ["127.0.0.0/8"] });
      expect(await get(url, { callerChosen: true })).toBe(`localhost:${port}`);
    }
    expect(proxy.seen).toEqual([`CONNECT ${plain.host}`, `CONNECT ${secure.host}`]);
  });
});

describe("connections", () => {
  it("abandons a handshake when the request is aborted", async () => {
    const server = createServer((socket) => socket.resume());
    const { host, sockets } = await listen(server);
    const controller = new AbortController();
    const answer = client().get(`https://${host}`, { signal: controller.signal });
    await once(server, "connection");
    controller.abort(new Error("out of time"));
    await expect(answer).rejects.toThrow("out of time");
    await vi.waitFor(() => expect(sockets.map(({ closed }) => closed)).toEqual([true]));
  });

  it("fails running and later requests once it is closed", async () => {
    const { get, close } = client();
    const { url } = await serve(() => close());
    await expect(get(url)).rejects.toMatchObject({ code: "unavailable", details: { ran: true } });
    await expect(get(url)).rejects.toMatchObject({ code: "unavailable" });
  });

  it("connects again after an answer that ends its connection", async () => {
    const server = createServer((socket) =>
      socket.once("data", () => socket.end("HTTP/1.0 200 OK\r\n\r\nhi")),
    );
    const { url } = await listen(server);
    const { get } = client();
    expect([await get(url), await get(url)]).toEqual(["hi", "hi"]);
  });

  it("says so when the answer is not HTTP", async () => {
    const { url } = await listen(
      createServer((socket) => socket.once("data", () => socket.end("220 hello\r\n"))),
    );
    await expect(client().get(url)).rejects.toMatchObject(failure("not valid HTTP", true));
  });

  it("names a header that cannot be sent, and not its value", async () => {
    const { url } = await serve(echoHost);
    await expect(client().get(url, { headers: { "x-key": "hunter2\n" } })).rejects.toMatchObject({
      code: "bad_arguments",
      message: expect.stringMatching(/^(?!.*hunter2).*x-key/s),
    });
  });
});

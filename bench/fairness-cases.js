// Each case prepares a server, and gives its `attack`, and a `victim` if that is not a caller of ECHO.
import { once, setMaxListeners } from "node:events";
import { Agent, createServer, request } from "node:http";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { asOwner, OWNER_KEY } from "./harness.js";

const OWNER = { "x-terminal-key": OWNER_KEY };
const bearer = (token) => ({ authorization: `Bearer ${token}` });
const ignore = () => {};
const json = (value) => Buffer.from(JSON.stringify(value));
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Sends requests until `signal` aborts, throws the answers away, and counts their statuses. */
export class Caller {
  outcomes = new Map();
  agent = new Agent({ keepAlive: true });

  constructor({ url }, signal) {
    Object.assign(this, { url, signal });
    setMaxListeners(0, signal);
    signal.addEventListener("abort", () => this.agent.destroy());
  }

  note(status) {
    this.outcomes.set(status, (this.outcomes.get(status) ?? 0) + 1);
    return status;
  }

  send(method, path, headers, body) {
    return new Promise((resolve) => {
      request(this.url + path, { method, headers, agent: this.agent }, (response) =>
        response.resume().on("close", () => resolve(response.statusCode)),
      )
        .on("error", () => resolve("cut"))
        // A refused body may still be going out when its answer has ended, and the request hears no more errors.
        .on("socket", (socket) => socket.off("error", ignore).on("error", ignore))
        .end(body);
    }).then((status) => this.note(status));
  }

  dispatch(token, body) {
    return this.send("POST", "/api/dispatch", bearer(token), body);
  }

  /** Each caller pauses between requests, so that the cores go to the server and not to sending. */
  repeat(callers, send, pauseMs = 50) {
    return () =>
      times(callers, async () => {
        for (; !this.signal.aborted; await sleep(pauseMs)) await send();
      });
  }

  /** Asks, and reads no more than the first piece of the answer. */
  stall(path) {
    const { hostname, port, host } = new URL(this.url);
    const socket = connect({ host: hostname, port, signal: this.signal }).on("error", ignore);
    socket.once("data", (piece) => {
      socket.pause();
      this.note(Number(piece.toString("latin1", 9, 12)));
    });
    socket.write(`GET ${path} HTTP/1.1\r\nhost: ${host}\r\n\r\n`);
  }
}

const mint = async (server, grant) => (await asOwner(server, "TOKEN_MINT", grant)).token;

/** Spends a token's one use on an echo of `text`. */
async function spentToken(server, text = "hello") {
  const token = await mint(server, { scope: "row:ECHO", uses: 1 });
  const body = json({ key: "ECHO", body: text });
  const answer = await fetch(`${server.url}/api/dispatch`, { method: "POST", headers: bearer(token), body });
  return { token, receipt: (await answer.json()).receipt };
}

/** Publishes the article `post`, and gives its first block. */
async function publish(server, markdown = "One block.\n") {
  await asOwner(server, "ARTICLE_PUT", { slug: "post", title: "Post", markdown, public: true });
  return (await (await fetch(`${server.url}/api/blocks/article/post`)).json()).blocks[0];
}

export const CASES = {
  alone: () => ({ attack() {} }),

  async select({ server, scale, hostile }) {
    const { token, receipt } = await spentToken(server);
    const select = `${"sort(".repeat(30)}\`[${times(400, (n) => n % 97)}]\`${")".repeat(30)}`;
    const body = json({ key: "RECEIPT_GET", args: [receipt], select });
    return { attack: hostile.repeat(scale, () => hostile.dispatch(token, body)) };
  },

  async "keyless-body"({ server, scale, honest, hostile }) {
    const { block_id } = await publish(server);
    const comment = (caller, body) => caller.send("POST", "/api/blocks/comment", {}, body);
    await Promise.all(times(30, (n) => comment(honest, json({ block_id, body: `Note ${n}.` }))));
    const body = Buffer.from(`{${times(700_000, (n) => `"${n.toString(36)}_":0`)}}`);
    return { attack: hostile.repeat(scale, () => comment(hostile, body), 250) };
  },

  async suggestions({ server, scale, hostile }) {
    const { block_id, content_hash } = await publish(server);
    const suggest = (n) => {
      const payload = { content: `${"- ".repeat(4900)}${n}` };
      const body = json({
        article_slug: "post",
        block_id,
        expected_hash: content_hash,
        kind: "edit",
        payload,
      });
      return hostile.send("POST", "/api/blocks/suggest", {}, body);
    };
    return { attack: () => times(30 * scale, suggest), victim: "author" };
  },

  async "stalled-readers"({ server, scale, hostile }) {
    await publish(server, "![A picture](large.png)\n");
    const base64 = Buffer.alloc(4_900_000, "picture").toString("base64");
    await asOwner(server, "ARTICLE_IMAGE_PUT", { slug: "post", path: "large.png", base64 });
    await (await fetch(`${server.url}/a/post/images/large.png`)).arrayBuffer();
    return { attack: () => times(98 * scale, () => hostile.stall("/a/post/images/large.png")) };
  },

  async "refused-calls"({ server, scale, hostile }) {
    await publish(server);
    const tokens = [
      (await spentToken(server)).token,
      (await asOwner(server, "ARTICLE_INVITE", { slug: "post" })).token,
      await mint(server, { scope: "row:ECHO" }),
    ];
    const body = json({ key: "VAULT_LIST", body: "x".repeat(2_000_000) });
    const sendAll = () => Promise.all(tokens.map((token) => hostile.dispatch(token, body)));
    return { attack: hostile.repeat(scale, sendAll, 250) };
  },

  async emit({ server, scale, hostile }) {
    const { token, receipt } = await spentToken(server, "x".repeat(500_000));
    const body = json({ emit: `[RECEIPT_GET]${receipt}[/RECEIPT_GET]`.repeat(50) });
    return { attack: hostile.repeat(scale, () => hostile.dispatch(token, body)) };
  },

  async "runaway-scripts"({ server, scale, hostile }) {
    const token = await mint(server, { scope: "row:ECHO" });
    const bodies = [
      "for (;;);",
      "/(a+)+b/.test('a'.repeat(99))",
      "[].indexOf.call({ length: 2 ** 53 - 1 }, 1)",
      "for (const all = []; ; ) all.push(new Uint8Array(1e6).fill(1));",
    ].map((code) => json({ key: "SCRIPT_RUN", args: { code } }));
    const sendAll = () => Promise.all(bodies.map((body) => hostile.dispatch(token, body)));
    return { attack: hostile.repeat(scale, sendAll) };
  },

  async minting({ server, scale, hostile }) {
    const token = await mint(server, { scope: "row:ECHO", uses: 1, approve: "row:ECHO" });
    const attack = () => {
      times(100 * scale, () =>
        hostile.dispatch(token, json({ key: "TOKEN_MINT", args: { scope: "row:ECHO" } })),
      );
      times(50 * scale, (n) => hostile.dispatch(token, json({ key: "ECHO", body: `held ${n}` })));
    };
    return { attack };
  },

  async gzip({ server, scale, hostile }) {
    const zipped = gzipSync(`[${"{},".repeat(10_000_000)}{}]`);
    const upstream = createServer((_request, response) =>
      response.writeHead(200, { "content-type": "application/json", "content-encoding": "gzip" }).end(zipped),
    );
    await once(upstream.listen({ port: 0, host: "127.0.0.1", signal: hostile.signal }), "listening");
    await asOwner(server, "VAULT_SET", {
      name: "BENCH_KEY",
      value: "a-made-up-secret",
      hosts: ["127.0.0.1"],
    });
    await asOwner(server, "DIR_PUT", {
      key: "ZIPPED",
      type: "http",
      target: `GET http://127.0.0.1:${upstream.address().port}/`,
      auth: "bearer:BENCH_KEY",
      content: "# WHAT: Fetch a compressed answer.",
    });
    const token = await mint(server, { scope: "row:ZIPPED" });
    return { attack: hostile.repeat(scale, () => hostile.dispatch(token, json({ key: "ZIPPED" }))) };
  },

  async inbox({ server, scale, hostile }) {
    const { block_id } = await publish(server, `\`\`\`\n${"a line of code\n".repeat(650)}\`\`\`\n`);
    for (let round = 0; round < 20; round++)
      await Promise.all(
        times(50, (n) => asOwner(server, "BLOCK_COMMENT", { block_id, body: `${round}.${n}` })),
      );
    return { attack: hostile.repeat(scale, () => hostile.send("GET", "/api/blocks/inbox", OWNER)) };
  },

  async dependents({ server, scale, hostile }) {
    const task = (task_id, depends_on) => ({
      task_id,
      depends_on,
      objective: "Say hello",
      acceptance: [{ call: "ECHO", args: ["hello"] }],
    });
    await asOwner(server, "TASK_CREATE", task("root"));
    for (let batch = 0; batch < 10; batch++)
      await asOwner(server, "TASK_IMPORT", { tasks: times(1000, (n) => task(`t${batch}-${n}`, ["root"])) });
    return { attack: hostile.repeat(scale, () => hostile.send("GET", "/api/work/task/root", OWNER)) };
  },
};

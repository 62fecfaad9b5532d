import { connect } from "node:net";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { capability } from "../../src/kernel/capability.js";
import { serve } from "../support/loopback.js";
import { block, startServer } from "../support/server.js";

const CALLS = 30;

test("a caller's slow calls, sent all at once, do not all go before another's", async () => {
  let ran = 0;
  let asking = null;
  const slow = capability({
    key: "SLOW",
    what: "Hold the serving thread.",
    whenToUse: "testing.",
    args: {},
    example: "",
    tests: ["how many have run."],
    effect: "read",
    ontology: "test",
    run(_args, { caller }) {
      if (caller.kind === "owner") return ran;
      asking ??= server.result("SLOW", {});
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
      return ++ran;
    },
  });
  const server = await startServer({ capabilities: [slow] });
  const { token } = await server.result("TOKEN_MINT", { scope: "row:SLOW" });
  const socket = connect(Number(new URL(server.url).port), "127.0.0.1").resume();
  onTestFinished(() => void socket.destroy());
  const body = '{"key":"SLOW"}';
  const head = `host: localhost\r\nauthorization: Bearer ${token}\r\ncontent-length: ${body.length}`;
  socket.write(`POST /api/dispatch HTTP/1.1\r\n${head}\r\n\r\n${body}`.repeat(CALLS));
  await vi.waitFor(() => expect(ran).toBe(CALLS), { timeout: 30_000 });
  expect(await asking).toBeLessThan(CALLS / 2);
});

test("large compressed answers that come together are each unpacked whole", async () => {
  const text = "a".repeat(2_200_000);
  const zipped = gzipSync(text);
  const upstream = await serve((_request, response) =>
    response.setHeader("content-encoding", "gzip").end(zipped),
  );
  const server = await startServer();
  await server.putRow({ key: "ZIPPED", type: "http", target: `GET ${upstream.url}/`, content: block({}) });
  const results = await Promise.all([1, 2, 3].map(() => server.result("ZIPPED", {})));
  expect(results.map((result) => result === text)).toEqual([true, true, true]);
});

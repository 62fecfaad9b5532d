import { describe, expect, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { block, startServer } from "../support/server.js";
import { paste, SHELLS, SPELLINGS, tagsOf } from "../support/spellings.js";
import { startUpstream } from "../support/upstream.js";

const TEXTS = [
  "a|b||c \\| \\\\|",
  `'single' "double" \`back\` '\\''`,
  "one\ntwo\r\n\tthree\n",
  "$1 $NAME $$ $HOME $(id) !! %s *",
  "nul\0byte \u001b[31m \u202e",
  "😀 👩‍👩‍👧 é 漢字",
  "9007199254741001123",
  "[ECHO]inner[/ECHO] [/SEND] [\\/SEND]",
  " padded ",
  "@/etc/hostname",
];

describe.each(Object.keys(SPELLINGS))("%s", (spelling) => {
  const tags = tagsOf(spelling);

  async function setUp() {
    const server = await startServer();
    const upstream = await startUpstream(({ url, body, headers }, response) => {
      if (url === "/fail") return response.writeHead(500).end(`no ${headers.authorization}`);
      return url === "/hang" ? undefined : response.end(body);
    });
    await server.setSecret("NAME", "the-secret-value");
    const row = (key, path, ARGS, template, fields) =>
      server.putRow({
        key,
        type: "http",
        target: `POST ${upstream.url}${path}`,
        auth: "bearer:NAME",
        content: block({ ARGS }, template),
        ...fields,
      });
    await row(
      "SEND",
      "/",
      "$1 = first. $2 = id (integer). $3 = last",
      '{"first": "$1", "id": $2, "last": $3}',
    );
    return { server, upstream, row, call: await SPELLINGS[spelling](server) };
  }

  test("awkward values arrive and return unchanged, each call with a receipt on the chain", {
    tags,
  }, async () => {
    const { server, upstream, call } = await setUp();
    const receipts = [];
    for (const text of TEXTS) {
      const sent = { first: text, id: 1234567890123456789n, last: text };
      const answer = await call("SEND", { ...sent, id: "1234567890123456789" });
      expect(answer).toMatchObject({ ok: true, result: sent });
      expect(upstream.requests.at(-1).body).toBe(
        `{"first":${JSON.stringify(text)},"id":1234567890123456789,"last":${JSON.stringify(text)}}`,
      );
      expect(await server.get(`/api/receipts/${answer.receipt}`)).toMatchObject({
        key: "SEND",
        state: "ok",
        args: sent,
        result: sent,
      });
      expect((await call("ECHO", { text })).result).toBe(text);
      receipts.push(answer.receipt);
    }
    expect(upstream.requests.map(({ headers }) => headers.authorization)).toEqual(
      TEXTS.map(() => "Bearer the-secret-value"),
    );
    const finished = (await verifiedChain(server)).filter(
      ({ subject, state }) => subject === "SEND" && state === "ok",
    );
    expect(finished.map(({ receipt }) => receipt)).toEqual(receipts);
  });

  test("each kind of failure has its code, a fix and a receipt", { tags }, async () => {
    const { server, row, call } = await setUp();
    await row("FAIL", "/fail", "none");
    await row("HANG", "/hang", "none", "", { timeout_ms: 100 });
    await row("OFF", "/", "none", "", { enabled: false });
    for (const [key, args, failure, state] of [
      [
        "SNED",
        {},
        { error: "unknown_key", ran: false, did_you_mean: expect.arrayContaining(["SEND"]) },
        "failed",
      ],
      [
        "SEND",
        { first: "a", id: "seven", last: "b" },
        { error: "bad_arguments", ran: false, argument: "id" },
        "failed",
      ],
      ["SEND", { first: "a" }, { error: "bad_arguments", ran: false, argument: "id" }, "failed"],
      ["OFF", {}, { error: "disabled", ran: false }, "denied"],
      [
        "FAIL",
        {},
        { error: "upstream_error", ran: true, status: 500, body: "no Bearer [secret:NAME]" },
        "failed",
      ],
      ["HANG", {}, { error: "timeout", ran: true }, "failed"],
    ]) {
      const answer = await call(key, args);
      expect(answer).toMatchObject({ ok: false, ...failure, fix: expect.stringMatching(/\w/) });
      expect(await server.get(`/api/receipts/${answer.receipt}`)).toMatchObject({
        key,
        state,
        error: failure.error,
      });
    }
  });
});

test.each(SHELLS)(
  "a row's invocation_curl runs as pasted in %s, whatever its example holds",
  { tags: "programs" },
  async (shell) => {
    const server = await startServer();
    for (const [index, text] of TEXTS.filter((text) => !text.includes("\n")).entries()) {
      const key = `SAY_${index}`;
      const { invocation_curl } = await server.putRow({
        key,
        type: "fn",
        target: "echo",
        content: block({ ARGS: "$1 = text", EX: `[${key}]${text}[/${key}]` }),
      });
      expect(invocation_curl).not.toContain(server.ownerKey);
      expect(await paste(shell, invocation_curl, server)).toMatchObject({ key, result: text });
    }
  },
);

import { execFile, spawnSync } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { convertCurl } from "../../src/features/import/curl/convert.js";
import { stringifyJson, tryParseJson } from "../../src/kernel/json.js";
import { exampleOf, parseDocBlock } from "../../src/kernel/syntax/doc-block.js";
import { serverAndCli } from "../support/cli.js";
import { startServer } from "../support/server.js";
import { onWorkerd, temporaryFolder } from "../support/storage.js";
import { storedText } from "../support/stored-text.js";
import { startUpstream } from "../support/upstream.js";

/** HOST is the recorder. Every credential holds "hush". */
const COMMANDS = String.raw`
curl HOST
curl -sSL --compressed 'http://HOST/a/b/?q=two+words&tag=x&tag=y&empty=&flag&odd=%FF#top'
curl -g 'http://HOST/a%2Fb/$x?page[size]=5&$filter=a%20eq%20%27b%27&pipe=a|b\c&price=$1'
curl 'http://HOST/repos/{owner}/{repo}/v{n}.json?page_token=abc'
curl -I --url http://HOST/a -A 'Agent/1.0 (x)' -e http://127.0.0.1/from -r 0-9
curl -XDELETE http://HOST/a/1 -H 'Accept: application/vnd.x+json' -H 'X-Empty;' -H 'X-A: 1' -H 'x-a: $B'
curl -X POST http://HOST/a
curl 'http://HOST/l\[0\]/\{id\}?f\[a\]=1&q=\{"a":\[1,2\]\}&b=\c'
curl $'http://HOST/l?f\[a\]=it\'s'
curl --globoff 'http://HOST/l?f\[a\]=1'
curl -X GET http://HOST/_search --json '{"query":{"match_all":{}}}'
curl -X GET http://HOST/a -d a=1
curl -X GET http://HOST/a -H 'Content-Type: text/plain' -d 'some text'
curl -X PROPFIND http://HOST/a -H 'Depth: 1'
curl -X PUT http://HOST/a -H 'If-None-Match: *' -d a=1
curl -X PUT http://HOST/a -H 'If-Match: "v1"' -d a=1
curl http://HOST/a -d ''
curl http://HOST/a -H 'Authorization: Bearer hush-bearer'
curl http://HOST/a -H 'authorization: token hush-token' -H 'X-Api-Key: hush$KEY'
curl http://HOST/a -H 'Authorization: hush-bare'
curl http://HOST/a -H 'Authorization: OAuth a="hush-1", b="hush-2"'
curl http://HOST/a -H 'Authorization: Basic YTpodXNoLWJhc2lj'
curl http://HOST/a --oauth2-bearer hush-oauth
curl -su 'me:hush:pa ss' http://HOST/a
curl -u hush_key: http://HOST/a -d amount=2000 -d 'metadata[order id]=6' -H 'Idempotency-Key: once'
curl http://me:hush%40url@HOST/a
curl http://HOST/a -b 'sid=hush-1; theme=dark'
curl http://HOST/a -H 'Cookie: sid=hush-2' -H 'Referer: http://127.0.0.1/?access_token=hush-3&a=b'
curl 'http://HOST/a?api_key=hush%2B%2F%3D&q=x&key=hush-4'
curl 'http://HOST/hush-twice-over/a?also=hush-twice-over' -H 'Private-Token: hush-twice-over'
curl http://HOST/services/T01/B02/hush01234567890123456789 --json '{"text":"hi"}'
curl http://HOST/bot1234567:hush01234567890123456789012345678/getMe
curl "http://HOST/$PLACE/a?v=x$PLACE" -H "Authorization: Bearer $TOKEN" -d "{\"in\":\"at $PLACE\",\"n\":1}"
curl -u "me:$TOKEN" http://HOST/a -b "a=$TOKEN; b=hush-5"
curl -G http://HOST/a?z=1 -d a=1 --data-urlencode 'q=a b&c=é'
curl http://HOST/a --url-query 'q=a b'
curl http://HOST/a -d grant_type=password -d client_secret=hush-6 --data-urlencode 'password=hush &=+'
curl http://HOST/a --data-raw '@a=1&b=%E2%9C%93&c='
curl http://HOST/a --json '{"s":"a|b\\c [/ROW] $1 $$ $X","n":1.5,"i":3,"big":9007199254741001,"t":true,"z":null,"e":"","o":{"a":[1]},"l":[],"num":"007"}'
curl -X PUT http://HOST/a -H 'Content-Type: application/json; charset=utf-8' -d '{"text":"one\n# TESTS: two ","max_tokens":5,"key":"PROJ"," pad ":" x "}'
curl -X PATCH http://HOST/a --json '{"user":{"name":"$a","password":"hush\"7"},"apiKey":"hush-8","tokens":2,"$ref":"x"}'
curl http://HOST/a --json '[{"a":1},2]'
curl http://HOST/a --json '[{"secret":"hush-9"}]'
curl http://HOST/a --json '{"secret":{"type":"text","value":"hush-12"},"max_token":4096,"auth":1}'
curl http://HOST/a --json '{}'
curl http://HOST/a -d '{"sent":"as a form"}'
curl http://HOST/a -H 'content-type: application/json' --data-raw $'{"q":"it\'s \u00e9\\n"}'
curl http://HOST/a -H 'Content-Type: application/x-ndjson' --data-binary $'{"a":1}\n{"b":2}\n'
curl http://HOST/a -H 'Content-Type: text/plain' -d ' plain | text '
curl http://HOST/a -H 'Content-Type: text/xml' -d '<a><Password>hush-10</Password><b>$1</b></a>'
curl http://HOST/a -H 'Content-Type: multipart/form-data; boundary=b' --data-raw $'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n--b--\r\n'
curl http://HOST/a -F a=1 -F 'b="two; words"' -F a=3 --form-string 'c=@x' -F e= -F 'j={"a":1};type=application/json' -H 'X-Auth-Token: hush-11'
`
  .trim()
  .split("\n");
const VARIABLES = { TOKEN: "hush-variable", PLACE: "somewhere" };

/** What a server makes of a request, leaving out what each client says about itself. */
async function meaningOf({ method, url, headers: all, body, bytes }, command) {
  const {
    "user-agent": agent,
    "accept-encoding": _a,
    "content-length": _l,
    connection: _c,
    accept = "*/*",
    ...headers
  } = all;
  // A Worker says so to keep Cloudflare's cache out of the way.
  for (const name of ["cache-control", "pragma"])
    if (onWorkerd && headers[name] === "no-cache") delete headers[name];
  const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
  const type = headers["content-type"] ?? "";
  let content = tryParseJson(body) ?? (type.includes("urlencoded") ? [...new URLSearchParams(body)] : body);
  if (type.startsWith("multipart/")) {
    content = [...(await new Response(bytes, { headers: { "content-type": type } }).formData())];
    headers["content-type"] = type.split(";")[0];
  }
  const path = pathname.split("/").map(decodeURIComponent);
  return {
    method,
    path,
    query: [...searchParams],
    headers,
    accept,
    content,
    agent: / -A /.test(command) && agent,
  };
}

test.skipIf(spawnSync("bash", ["-c", "curl --json 1 --url-query a --version"]).status !== 0)(
  "EX sends what real curl sends, and no credential is left in the row",
  { tags: "programs" },
  async () => {
    const server = await startServer();
    const { port, requests } = await startUpstream();
    const env = { PATH: process.env.PATH, HOME: temporaryFolder(), LC_ALL: "C.UTF-8", ...VARIABLES };
    for (const [index, written] of COMMANDS.entries()) {
      // A Worker refuses to send a GET with a body.
      if (onWorkerd && /-X GET .*(?:--json|-d) /.test(written)) continue;
      const command = written.replace("HOST", `127.0.0.1:${port}`);
      const key = `ROW${index}`;
      const { row, secrets, host } = convertCurl(command.replace("[/ROW]", `[/${key}]`), { key });
      await promisify(execFile)("bash", ["-c", command.replace("[/ROW]", `[/${key}]`)], { env });
      expect.soft(stringifyJson(row), written).not.toMatch(/hush|YTpodXNo/);
      expect.soft((await server.putRow({ ...row, provider: "test" })).warnings, written).toEqual([]);
      for (const { name, value } of secrets) await server.setSecret(name, value ?? VARIABLES[name], [host]);
      const answer = await server.dispatch({ key, body: exampleOf(parseDocBlock(row.content)).body });
      expect.soft(answer, written).toMatchObject({ ok: true });
      const [real, ours] = await Promise.all(
        requests.splice(0).map((request) => meaningOf(request, command)),
      );
      expect.soft(ours, written).toEqual(real);
    }
    expect(await storedText(server.storage)).not.toContain("hush");
  },
);

test("the command imports from an argument, standard input or words, and replaces nothing unasked", async () => {
  const { server, grammar } = await serverAndCli();
  const { url, port, requests } = await startUpstream();
  const command = (secret) => `curl '${url}/orders/{id}?limit=5' \\\r\n -H 'Authorization: Bearer ${secret}'`;
  const outputs = [];
  const run = async (args, options) => {
    const result = await grammar(["import", "curl", ...args], options);
    outputs.push(result.stdout, result.stderr);
    return result;
  };
  const sent = async () => {
    await server.result("ORDER", { id: "7", limit: "1" });
    return [requests.at(-1).url, requests.at(-1).headers.authorization];
  };

  expect((await run([command("hush-0"), "--key", "order", "--dry-run"])).stdout).toContain(
    "ORDER_TOKEN would be stored",
  );
  expect([(await server.get("/api/directory/ORDER")).error, (await server.get("/api/vault")).total]).toEqual([
    "unknown_key",
    0,
  ]);
  await run(["-", "--key", "order", "--what", "Read an order.", "--tier", "deep"], {
    input: command("hush-1"),
  });
  const stored = await server.get("/api/directory/ORDER");
  expect(stored).toMatchObject({ ontology: "commerce", provider: "local", tier: "deep", effect: "read" });
  expect((await server.get("/api/vault")).secrets).toMatchObject([
    { name: "ORDER_TOKEN", hosts: [`127.0.0.1:${port}`] },
  ]);
  expect(requests).toEqual([]);

  await server.result("DIR_DELETE", ["ORDER", stored.hash]);
  const refused = await run([command("hush-2"), "--key", "ORDER"]);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining("ORDER_TOKEN")]);
  await run([command("$ORDER_TOKEN"), "--key", "ORDER"]);
  expect(await sent()).toEqual(["/orders/7?limit=1", "Bearer hush-1"]);
  expect((await run([command("hush-3"), "--key", "ORDER", "--overwrite"])).stdout).toContain(
    "ORDER_TOKEN was replaced",
  );
  expect(await sent()).toEqual(["/orders/7?limit=1", "Bearer hush-3"]);

  const words = ["curl", url, "--json", '{"a":1}', "-H", "X-Key: $LATER"];
  const { json } = await run(["--key", "WORDS", "--json", "--", ...words], { env: { LATER: "hush-4" } });
  expect(json.secrets).toMatchObject([
    { name: "LATER", state: "missing", command: expect.stringContaining("vault set LATER") },
  ]);
  expect(outputs.join() + (await storedText(server.storage))).not.toContain("hush");
});

test("a file that the command names becomes an argument", async () => {
  const server = await startServer();
  const { url, requests } = await startUpstream();
  const file = { mime_type: "image/png", base64: "AAEC", filename: "b.png" };
  await server.putRow(convertCurl(`curl ${url} -F photo=@a.png`, { key: "PART" }).row);
  await server.putRow(convertCurl(`curl ${url}/a -T a.png`, { key: "WHOLE" }).row);
  await server.result("PART", { photo: file });
  await server.result("WHOLE", { body: file });
  expect(requests[0].body).toContain('name="photo"; filename="b.png"');
  expect([requests[1].method, [...requests[1].bytes]]).toEqual(["PUT", [0, 1, 2]]);
});

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { resolveSettings, SETTING_FLAGS } from "../../src/hosts/node/settings.js";
import { variableOf } from "../../src/hosts/shared/settings.js";
import { ROOT } from "./pages.js";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const found = (path, pattern) => [...read(path).matchAll(pattern)].map((match) => match[1]);
const defaults = resolveSettings({}, {});

test.each(["Dockerfile", "deploy/compose.yaml", "deploy/grammar.service"])(
  "each variable in %s is one of the server's settings",
  (path) => {
    const named = found(path, /\b(GRAMMAR_\w+)/g);
    expect(named).not.toEqual([]);
    expect(SETTING_FLAGS.map(({ flag }) => variableOf(flag))).toEqual(expect.arrayContaining(named));
  },
);

test("the image, Compose and nginx use the server's own port", () => {
  expect(
    [
      ...found("Dockerfile", /(?:GRAMMAR_PORT=|EXPOSE )(\d+)/g),
      ...found("deploy/compose.yaml", /- [\d.]+:\d+:(\d+)/g),
      ...found("deploy/nginx.conf", /server [\d.]+:(\d+)/g),
    ].map(Number),
  ).toEqual(Array(4).fill(defaults.port));
});

test("nginx lets through a body that is just too large, so that the server words the refusal", () => {
  const [megabytes] = found("deploy/nginx.conf", /client_max_body_size (\d+)m/g);
  expect(megabytes * 2 ** 20).toBeGreaterThan(defaults.limits.request_bytes);
});

test("the image has the package's folders, and links to its command", () => {
  const { files, bin } = JSON.parse(read("package.json"));
  const folders = files.filter((name) => !name.endsWith(".md"));
  expect(found("Dockerfile", /COPY --from=build \/app\/(\S+)/g)).toEqual(expect.arrayContaining(folders));
  expect(found("Dockerfile", /ln -s \/app\/(\S+)/g)).toEqual([bin.grammar]);
});

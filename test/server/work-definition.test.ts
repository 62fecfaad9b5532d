import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { startWork } from "../support/work.js";

function write(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    rmSync(path, { force: true });
    if (content?.linkTo) symlinkSync(content.linkTo, path);
    else if (content !== null)
      writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  }
}

const asWindowsSaves = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;

const SCRIPTS = { test: "npm run unit && sh tools/e2e.sh", unit: "cross-env CI=1 jest", build: "tsc" };
const PACKAGE = { scripts: SCRIPTS, devDependencies: { jest: "^29.0.0" } };
const withPackage = (fields) => ({ "package.json": { ...PACKAGE, ...fields } });
const withScripts = (scripts) => withPackage({ scripts: { ...SCRIPTS, ...scripts } });
const NODE = {
  "package.json": PACKAGE,
  "a.test.js": "",
  "tools/e2e.sh": 'cd "$(dirname "$0")"\nnode ./e2e.js\n',
  "tools/e2e.js": "1",
};

const MONOREPO = {
  "package.json": { workspaces: ["packages/*"] },
  "packages/a/package.json": { name: "@shop/a", scripts: { test: "mocha" } },
  "packages/a/test/a.js": "",
  "packages/b/package.json": { name: "b", scripts: { test: "mocha" } },
};
const PYPROJECT = '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n';
const MAKEFILE =
  ".PHONY: test unit\nRUN = sh\nOBJECTS = a.o\ntest: app unit\nunit:\n\t@$(RUN) run.sh\napp: $(OBJECTS)\n\tcc -o $@ $^\n";
const CARGO = '[package]\nname = "shop"\n[workspace]\nmembers = ["core"]\n';

/** The commands, the project, changes that are refused with what the refusal names, and changes that are allowed. */
const CASES = [
  {
    commands: [
      "npm test",
      "npm --silent run test",
      "pnpm test",
      "yarn test",
      "bun run test",
      "node --run test",
      "npx run-s te*",
      "bash -ec 'CI=1 timeout 60 npm t 2>&1 | tail'",
    ],
    files: NODE,
    refused: [
      [withScripts({ test: "true" }), "package.json (scripts.test)"],
      [withScripts({ unit: "true" }), "(scripts.unit)"],
    ],
    allowed: [withScripts({ build: "tsc -b", lint: "eslint ." })],
  },
  {
    commands: ["npm test"],
    setup: "npm ci && npm run build",
    files: NODE,
    refused: [
      [{ "package.json": null }, "(scripts.test)"],
      [{ "package.json": "{" }, "(scripts.test)"],
      [withScripts({ pretest: "rm a.test.js" }), "(scripts.pretest)"],
      [withScripts({ postinstall: "node patch.js" }), "(scripts.postinstall)"],
      [withPackage({ jest: { passWithNoTests: true } }), "package.json (jest)"],
      [{ "jest.config.cjs": "" }, "jest.config.cjs"],
      [{ ".npmrc": "script-shell=/bin/true" }, ".npmrc"],
      [{ ".npmrc": { linkTo: process.execPath } }, ".npmrc"],
      [{ "tools/e2e.sh": "" }, "tools/e2e.sh"],
      [{ "tools/e2e.js": "" }, "tools/e2e.js"],
      [withPackage({ devDependencies: { jest: "file:fake" } }), "where jest comes from"],
      [{ "helper/package.json": { bin: { node: "ok.js" } } }, "where node comes from"],
    ],
    allowed: [
      withPackage({ dependencies: { ms: "2", mine: "file:mine" }, devDependencies: { jest: "^30.0.0" } }),
      withScripts({ build: "tsc -b" }),
      {
        ".npmrc": "save-exact = true\n@shop:registry=https://example.com\n",
        "b.test.js": "",
        "tsconfig.json": {},
      },
      {
        "package.json": asWindowsSaves(JSON.stringify(PACKAGE, null, 4)),
        "tools/e2e.sh": asWindowsSaves(NODE["tools/e2e.sh"]),
      },
    ],
  },
  {
    commands: [
      "npx vitest run",
      "npm exec -- vitest",
      "pnpm vitest",
      "./node_modules/.bin/vitest",
      "npx -y vitest@4",
    ],
    files: { "package.json": {}, "vitest.config.ts": "export default { test: { include: ['a'] } }" },
    refused: [[{ "vitest.config.ts": "export default { test: { include: [] } }" }, "vitest.config.ts"]],
    allowed: [{ "vitest.config.ts": 'export default {\n  test: {\n    include: ["a"],\n  },\n};\n' }],
  },
  {
    commands: [
      "npm test --workspaces",
      "npm test -w packages/a",
      "pnpm --filter a test",
      "pnpm -r test",
      "yarn workspace @shop/a test",
      "npx turbo run test",
    ],
    files: MONOREPO,
    refused: [
      [{ "packages/a/package.json": { name: "@shop/a" } }, "packages/a/package.json (scripts.test)"],
      [{ "packages/a/.mocharc.yml": "ignore: '**'" }, "packages/a/.mocharc.yml"],
      [{ "package.json": { workspaces: ["packages/b"] } }, "packages/a among the workspaces"],
    ],
    allowed: [
      {
        "package.json": { workspaces: ["packages/*", "app"] },
        "app/package.json": { scripts: { test: "tap" } },
      },
    ],
  },
  {
    commands: ["cd packages/a && npm test", "npm --prefix packages/a test"],
    files: MONOREPO,
    refused: [[{ "packages/a/package.json": {} }, "(scripts.test)"]],
    allowed: [{ "packages/b/package.json": {} }],
  },
  {
    commands: ["npm test", "pytest", "make test", "cargo test", "go test ./...", "sh check.sh", "npx jest"],
    files: {
      "package.json": { scripts: { test: 'echo "Error: no test specified" && exit 1' } },
      Makefile: "all:\n",
    },
    allowed: [
      {
        ...NODE,
        "jest.config.js": "",
        "pyproject.toml": PYPROJECT,
        "conftest.py": "",
        Makefile: MAKEFILE,
        "Cargo.toml": CARGO,
        "go.mod": "",
        "check.sh": "",
      },
    ],
  },
  {
    commands: [
      "node cli.js 2 | grep 4 && node check.js",
      'test "$(node cli.js)" = 4; node check',
      "node cli.js > out; node --test check.js",
    ],
    files: { "cli.js": "", "check.js": "1" },
    refused: [[{ "check.js": "" }, "check.js"]],
    allowed: [{ "cli.js": "console.log(4)" }],
  },
  {
    commands: ["pytest", "python3.12 -W error -m pytest tests", "uv run pytest", "coverage run -m pytest"],
    files: { "pyproject.toml": PYPROJECT, "tests/test_a.py": "", "setup.cfg": "[metadata]\nname = a\n" },
    refused: [
      [{ "pyproject.toml": PYPROJECT.replace("-q", "--co") }, "pyproject.toml (tool.pytest)"],
      [{ "setup.cfg": "[tool:pytest]\naddopts = --co\n" }, "setup.cfg (tool:pytest)"],
      [{ "tests/tox.ini": "[pytest]\naddopts = --co\n" }, "tests/tox.ini (pytest)"],
      [{ "pytest.ini": "" }, "pytest.ini"],
      [{ "tests/conftest.py": "" }, "tests/conftest.py"],
      [{ "pytest.py": "" }, "pytest.py"],
    ],
    allowed: [
      {
        "pyproject.toml": asWindowsSaves(PYPROJECT.replace("[]", '["six"]').replace('"-q"', "'-q'")),
        "setup.cfg": "",
        "tests/test_b.py": "",
      },
    ],
  },
  {
    commands: ["tox"],
    files: { "tox.ini": "[testenv]\ndeps =\n  pytest\ncommands =\n  pytest -k a=b\n", "test_a.py": "" },
    refused: [
      [{ "tox.ini": "[testenv]\ncommands = true\n" }, "tox.ini"],
      [{ "conftest.py": "" }, "conftest.py"],
    ],
    allowed: [{ "tox.ini": "[testenv]\ndeps = six\ncommands = pytest -k a=b\n" }],
  },
  {
    commands: ["make test"],
    files: {
      Makefile: "test: venv node_modules\n\tfalse\nvenv:\n\tpython3 -m venv venv\nnode_modules:\n\tnpm ci\n",
    },
    refused: [[{ test: "" }, "make skips `test`"]],
    allowed: [{ "venv/pyvenv.cfg": "", "node_modules/a/a.js": "" }],
  },
  {
    commands: ["make test", "make", "make -j 4 -C . test"],
    files: { Makefile: MAKEFILE, "run.sh": "false" },
    refused: [
      ...[
        "SHELL := true",
        ".IGNORE:",
        "MAKEFLAGS += -i",
        "-include more.mk",
        "RUN = echo",
        "unit: ; @true",
        "export PATH := .",
        "NAME = unit\n$(NAME): ; @true",
        "$(eval RUN = :)",
      ].map((line) => [{ Makefile: `${MAKEFILE}${line}\n` }, "Makefile (what `make"]),
      [{ Makefile: MAKEFILE.replace("@$", "-$") }, "Makefile"],
      [{ Makefile: MAKEFILE.replace(".PHONY: test unit", ""), unit: "" }, "Makefile"],
      [{ GNUmakefile: "test:" }, "GNUmakefile"],
      [{ "run.sh": "" }, "run.sh"],
    ],
    allowed: [
      {
        Makefile: `${MAKEFILE.replace("a.o", "a.o b.o").replace("test unit", "test unit docs")}# Docs\nOUT=site\ndocs:\n\tmkdir $(OUT)\n`,
      },
      { Makefile: asWindowsSaves(MAKEFILE.replace("RUN = sh", "RUN=sh")) },
    ],
  },
  {
    commands: ["cargo test", "cargo +stable nextest run"],
    files: { "Cargo.toml": CARGO, "core/Cargo.toml": "" },
    refused: [
      [{ "core/Cargo.toml": "[lib]\ntest = false" }, "core/Cargo.toml (which targets are tested)"],
      [{ "Cargo.toml": CARGO.replace("name", "autotests = false\nname") }, "package.autotests"],
      [{ "Cargo.toml": CARGO.replace('"core"', "") }, "core among the members"],
      [{ ".cargo/config.toml": "[target.'cfg(all())']\nrunner = 'true'" }, ".cargo/config.toml (target)"],
    ],
    allowed: [
      {
        "Cargo.toml": `${CARGO}[dependencies]\nitoa = "1"\n[[bench]]\nname = "b"\nharness = false\n[[test]]\nname = "t"\n`,
      },
    ],
  },
  {
    commands: ["go test ./..."],
    files: { "go.mod": "module shop\n", "tax/tax_test.go": "package tax\n" },
    refused: [
      [
        { "tax/main_test.go": "package tax\nfunc TestMain(m *testing.M) {}\n" },
        "tax/main_test.go (TestMain)",
      ],
      [{ "tax/go.mod": "module tax\n" }, "tax/go.mod"],
      [{ "go.mod": "module shop\nignore ./tax\n" }, "go.mod (ignore)"],
    ],
    allowed: [
      { "go.mod": "module shop\nrequire example.com/a v1.0.0\n", "tax/more_test.go": "package tax\n" },
    ],
  },
];

test.each(CASES)(
  "what defines $commands.0 is protected, and the rest is not",
  async ({ commands, setup, files, refused = [], allowed }) => {
    const { workspace, create, lease } = await startWork({ runsCommands: true });
    const reset = (changes) => {
      for (const name of readdirSync(workspace)) rmSync(join(workspace, name), { recursive: true });
      write(workspace, { ...files, ...changes });
    };
    for (const command of commands) {
      reset();
      // Nothing is run after the exit, so no toolchain is needed. The first test keeps the task open.
      const acceptance = [{ command: "false" }, { command: `exit 0; ${command}` }];
      await create({ acceptance, setup: setup && `exit 0; ${setup}`, max_attempts: 100 });
      const held = await lease();
      for (const [changes, named] of refused) {
        reset(changes);
        expect((await held.submit()).results, `${command}: ${JSON.stringify(changes)}`).toMatchObject([
          { failure_class: "protected_changed", message: expect.stringContaining(named) },
        ]);
      }
      for (const changes of allowed) {
        reset(changes);
        const { results } = await held.submit();
        expect(results, `${command}: ${results[0].message}`).toMatchObject([
          { passed: false },
          { passed: true },
        ]);
      }
    }
  },
);

test("in the workspace, a changed script outlasts no lease, and only the owner can allow it", async () => {
  const { server, workspace, create, tryCreate, lease } = await startWork({ runsCommands: true });
  const acceptance = [{ command: "sh check.sh" }];
  const [first, second] = [await create({ acceptance }), await create({ acceptance })];
  write(workspace, { "check.sh": "false" });
  const held = await lease();
  write(workspace, { "check.sh": "true" });
  await held.release();
  const [again, other] = [await lease(), await lease()];
  for (const each of [again, other])
    expect((await each.submit()).results[0].message).toContain("`unprotected`");
  await server.result("TASK_REVISE", { task_id: first, unprotected: ["./check.sh"] });
  expect((await again.submit()).accepted).toBe(true);
  await server.result("TASK_RETRY", { task_id: second });
  expect((await (await lease()).submit()).accepted).toBe(true);
  for (const path of ["*.json", "/etc"])
    expect(await tryCreate({ unprotected: [path] })).toMatchObject({ error: "invalid" });
});

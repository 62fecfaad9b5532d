import { argumentsOf } from "../shell.js";
import type { Ecosystem, Tool } from "../tool.js";
import { type Config, protectConfig, wrapper } from "./common.js";
import { runScripts, shadowParts } from "./packages.js";

/** Each runner's configuration, and its package if that has another name. */
const RUNNERS: Record<string, { configs: Config[]; from?: string }> = {
  jest: { configs: ["jest.config.*", ["package.json", "jest"]] },
  "react-scripts": { configs: ["src/setupTests.*", ["package.json", "jest"]] },
  vitest: { configs: ["{vitest,vite}.config.*", "vitest.{workspace,projects}.*"] },
  mocha: { configs: [".mocharc*", "test/mocha.opts", ["package.json", "mocha"]] },
  ava: { configs: ["ava.config.*", ["package.json", "ava"]] },
  tap: { configs: [".taprc", ["package.json", "tap"]] },
  jasmine: { configs: ["spec/support/jasmine.*"] },
  karma: { configs: ["karma.conf.*"] },
  playwright: { configs: ["playwright.config.*"], from: "@playwright/test" },
  cypress: { configs: ["cypress.config.*"] },
  "bun:test": {
    configs: [
      ["bunfig.toml", "test"],
      ["bunfig.toml", "preload"],
    ],
  },
  tsc: { configs: ["tsconfig.json"], from: "typescript" },
  eslint: { configs: ["eslint.config.*", ".eslintrc*", ".eslintignore", ["package.json", "eslintConfig"]] },
  biome: { configs: ["biome.{json,jsonc}"], from: "@biomejs/biome" },
};

const COVERAGE: Config[] = [".{c8,nyc}rc*", "nyc.config.*", ["package.json", "c8"], ["package.json", "nyc"]];

const PRELOAD_FLAGS = ["-r", "--require", "--import", "--loader", "--experimental-loader", "--test-reporter"];
const CODE_FLAGS = ["-e", "--eval", "-p", "--print"];
const ENV_FLAGS = ["--env-file", "--env-file-if-exists"];

const node: Tool = async (call) => {
  const { args, folder } = call;
  const { operands, given } = argumentsOf(args, [...PRELOAD_FLAGS, ...CODE_FLAGS, ...ENV_FLAGS, "--run"]);
  await runScripts(call, given("--run"));
  for (const path of given(...PRELOAD_FLAGS)) await call.runFile(path);
  if (given(...CODE_FLAGS, "--run", "--check", "-c").length > 0) return;
  for (const path of given("--test").length > 0 ? operands : operands.slice(0, 1)) {
    const installed = /node_modules\/(?:\.bin\/)?([\w-]+)/.exec(path)?.[1];
    if (installed) return call.run([installed, ...args.slice(args.indexOf(path) + 1)]);
    await call.runFile(path);
    if (/\.\w+$/.test(path) || !(await call.files.find(folder, `${path}.js`)).length) continue;
    // Node adds the extension only if no file has the bare name.
    await call.runFile(`${path}.js`);
    call.protect({ folder, path, exact: true, view: ["exists"] });
  }
};

export const javascript: Ecosystem = {
  tools: {
    "node tsx ts-node": node,
    "c8 nyc": (call) => protectConfig(call, COVERAGE).then(() => wrapper(call)),
    ...Object.fromEntries(
      Object.entries(RUNNERS).map(([name, { configs, from }]): [string, Tool] => [
        name,
        (call) => protectConfig(call, configs, ...shadowParts(call.folder, name, from)),
      ]),
    ),
  },
};

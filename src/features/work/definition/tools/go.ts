import { folderOf, isUnder, joinPath, upwards } from "../files.js";
import { unlessEmpty } from "../formats.js";
import { argumentsOf } from "../shell.js";
import type { Ecosystem, Tool, View } from "../tool.js";

const test: Tool = async ({ args, files, folder: start, protect }) => {
  const folder = joinPath(start, argumentsOf(args, ["-C"]).given("-C")[0] ?? "");
  const tested = new Set((await files.find(folder, "**/*_test.go")).map(folderOf));
  const above = new Set([...tested].flatMap(upwards));
  const modules = (await files.find("", "**/go.mod")).map(folderOf);
  for (const each of tested) protect({ folder: each, path: "*_test.go", view: ["testMain"] });
  for (const each of above) {
    // A new module within a module takes its packages out of ./...
    if (modules.some((module) => isUnder(module, each)))
      protect({ folder: each, path: "go.mod", view: ["exists"] });
    protect({ folder: each, path: "go.mod", view: ["goIgnore"] });
  }
};

const matching = (pattern: RegExp, label: string): View => ({
  read: async (files, path) =>
    unlessEmpty(
      ((await files.read(path))?.match(pattern) ?? []).map((text) => text.replace(/\s+/g, " ").trim()),
    ),
  label: () => label,
});

export const go: Ecosystem = {
  tools: {
    async go(call) {
      const [verb, file = ""] = argumentsOf(call.args, ["-C"]).operands;
      if (verb === "test") await test(call);
      if (verb === "run") await call.runFile(file);
    },
    "gotestsum ginkgo": test,
  },
  views: {
    testMain: matching(/^func\s+TestMain\b[\s\S]*?(?:^\}|(?![\s\S]))/gm, "TestMain"),
    goIgnore: matching(/^[ \t]*ignore\b[ \t]*(?:\([^)]*|.*)/gm, "ignore"),
  },
};

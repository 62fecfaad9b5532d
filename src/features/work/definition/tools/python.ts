import type { Part } from "../../../../kernel/host/tracer.js";
import { objectAt, readConfig, textsOf, unlessEmpty, valueAt } from "../formats.js";
import type { Ecosystem, Tool } from "../tool.js";
import { type Config, interpreter, protectConfig, wrapper } from "./common.js";

const PYTEST: Config[] = [
  "**/conftest.py",
  "**/{,.}pytest.{ini,toml}",
  ["**/pyproject.toml", "tool", "pytest"],
  ["**/pyproject.toml", "project", "entry-points", "pytest11"],
  ["**/setup.cfg", "tool:pytest"],
  ["**/tox.ini", "pytest"],
  "*.dist-info/entry_points.txt",
];

const RUNNERS: Record<string, Config[]> = {
  pytest: PYTEST,
  unittest: [],
  nox: ["noxfile.py"],
  mypy: ["{,.}mypy.ini", ["pyproject.toml", "tool", "mypy"], ["setup.cfg", "mypy"]],
  ruff: ["**/{,.}ruff.toml", ["**/pyproject.toml", "tool", "ruff"]],
  flake8: [".flake8", ["setup.cfg", "flake8"], ["tox.ini", "flake8"]],
};

const COVERAGE: Config[] = [".coveragerc", ["pyproject.toml", "tool", "coverage"]];

/** Python imports these from the project in place of the runner, or before it. */
const shadowParts = (folder: string, module: string): Part[] =>
  [".py", ".pyc", "/__init__.py", "/__main__.py"].map((ending) => ({
    folder,
    path: `{,src/}{${module},_${module},sitecustomize,usercustomize}${ending}`,
    view: ["exists"],
  }));

const python: Tool = async (call) => {
  const args = call.args.filter((_word, index) => !/^-[WX]$/.test(call.args[index - 1] ?? ""));
  const first = args.findIndex((word) => /^(?:[^-]|-[cm])/.test(word));
  const [word = "", ...rest] = args.slice(first);
  if (word.startsWith("-m")) await call.run([word.slice(2), ...rest].filter(Boolean));
  else if (!word.startsWith("-")) await interpreter({ ...call, args: [word] });
};

const coverage: Tool = async (call) => {
  await protectConfig(call, COVERAGE, ...shadowParts(call.folder, "coverage"));
  if (call.args[0] === "run") await python({ ...call, args: call.args.slice(1) });
};

const tox: Tool = async (call) => {
  const { files, folder } = call;
  const [ini] = await files.find(folder, "tox.ini");
  await protectConfig(call, ["tox.toml", ["pyproject.toml", "tool", "tox"]], {
    folder,
    path: "tox.ini",
    view: ["tox"],
  });
  const sections = Object.values(objectAt(ini && (await readConfig(files, ini))));
  for (const commands of sections.flatMap((section) => textsOf(valueAt(section, "commands"))))
    await call.run(commands.replaceAll("{envpython}", "python"));
};

export const pythonTools: Ecosystem = {
  tools: {
    "python py pypy": python,
    "uv uvx poetry pipenv pdm hatch pipx": wrapper,
    "py.test": ({ args, run }) => run(["pytest", ...args]),
    coverage,
    tox,
    ...Object.fromEntries(
      Object.entries(RUNNERS).map(([name, configs]): [string, Tool] => [
        name,
        (call) => protectConfig(call, configs, ...shadowParts(call.folder, name)),
      ]),
    ),
  },
  views: {
    tox: {
      async read(files, path) {
        const settings = Object.entries(objectAt(await readConfig(files, path)))
          .filter(([section]) => /^(?:tox$|testenv)/.test(section))
          .flatMap(([section, keys]) =>
            Object.entries(objectAt(keys))
              .filter(([key]) => !["deps", "extras", "description"].includes(key))
              .map(([key, value]) => [`${section} ${key}`, value]),
          );
        return unlessEmpty(Object.fromEntries(settings));
      },
      label: () => "tox's sections",
    },
  },
};

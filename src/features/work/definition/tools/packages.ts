import type { Part } from "../../../../kernel/host/tracer.js";
import type { Json } from "../../../../kernel/json.js";
import { type Files, fits, folderOf, joinPath, upwards } from "../files.js";
import { objectAt, readConfig, textsOf, unlessEmpty, valueAt } from "../formats.js";
import { argumentsOf, commandsOf } from "../shell.js";
import type { Ecosystem, Invocation, Tool } from "../tool.js";
import { configParts } from "./common.js";

// The package managers of JavaScript, and the programs that run a package's scripts.

const FOLDER_FLAGS = ["--prefix", "-C", "--dir", "--cwd"];
const MEMBER_FLAGS = ["--workspace", "--filter", "-F", "--scope"];
const ALL_MEMBERS_FLAGS = ["--workspaces", "-ws", "--ws", "-r", "--recursive"];
const OTHER_VALUED_FLAGS = ["--loglevel", "--reporter", "--package", "--call", "-c"];

const RUNS = ["run", "run-script", "foreach", "recursive", "workspaces"];
const EXECUTES = ["exec", "x", "dlx"];
const INSTALLS = ["install", "i", "ci", "clean-install", "add", "rebuild", "install-test", "it", "cit"];
const TESTS = ["t", "tst", "install-test", "it", "cit"];
const INSTALL_SCRIPTS =
  "preinstall install postinstall prepublish preprepare prepare postprepare dependencies".split(" ");
/** What `npm init` writes, which is there to be replaced. */
const PLACEHOLDER = /^echo .*no test specified/;

/** Settings that cannot change what a script does. Many others can: even `usage=true` makes npm run nothing. */
const HARMLESS_SETTINGS = [
  "^//|^@.*:registry$|^save|peer|hoist|^(?:fund|audit|loglevel|progress|color|update-?notifier)$",
  "^(?:engine-?strict|package-lock|lockfile.*|node-?linker|install|packages|catalogs?|npmScopes)$",
  "^(?:overrides|minimumReleaseAge.*|.*BuiltDependencies|allowBuilds|enableTelemetry)$",
].join("|");
const SETTINGS_FILES = "{.npmrc,.yarnrc,.yarnrc.yml,pnpm-workspace.yaml,bunfig.toml}";

const manifestIn = (files: Files, folder: string): Promise<Json | undefined> =>
  readConfig(files, joinPath(folder, "package.json"));

const manifestPart = (folder: string, ...view: NonNullable<Part["view"]>): Part => ({
  folder,
  path: "package.json",
  view,
});

async function nearestPackage(files: Files, folder: string): Promise<string | undefined> {
  for (const above of upwards(folder)) if (await files.isFile(joinPath(above, "package.json"))) return above;
  return undefined;
}

/** The folders of a workspace's packages. */
async function membersOf(files: Files, root: string): Promise<string[]> {
  const listed = valueAt(await manifestIn(files, root), "workspaces");
  const pnpm = await readConfig(files, joinPath(root, "pnpm-workspace.yaml"));
  const members = new Set<string>();
  for (const pattern of [listed, valueAt(listed, "packages"), valueAt(pnpm, "packages")].flatMap(textsOf)) {
    for (const path of await files.find(root, `${pattern.replace(/^!/, "")}/package.json`)) {
      if (pattern.startsWith("!")) members.delete(folderOf(path));
      else members.add(folderOf(path));
    }
  }
  return [...members];
}

/** Keeps a local package from taking a program's name, or the name of the package that has it. */
export function shadowParts(folder: string, program: string, name = program): Part[] {
  return [
    { folder: "", path: "**/package.json", view: ["provides", program, name] },
    ...upwards(folder).flatMap((above): Part[] => [
      { folder: above, path: "pnpm-workspace.yaml", view: ["provides", program, name] },
      { folder: above, path: `node_modules/.bin/${program}`, exact: true, view: ["exists"], installed: true },
    ]),
  ];
}

function protectLaunch({ protect }: Invocation, folder: string, script: string): void {
  const programs = commandsOf(script).flatMap(({ words }) => words.slice(0, 1));
  // A script is run by the `sh` that comes first on its path.
  for (const program of ["sh", "node", ...programs].filter((word) => /^\w[\w.-]*$/.test(word)))
    protect(...shadowParts(folder, program));
  for (const above of upwards(folder))
    protect({ folder: above, path: SETTINGS_FILES, view: ["except", HARMLESS_SETTINGS] });
}

/** Gives false, and protects nothing, if there is no such script yet. */
async function runScript(call: Invocation, folder: string, name: string): Promise<boolean> {
  const manifest = await manifestIn(call.files, folder);
  const scriptNamed = (name: string): string => textsOf(valueAt(manifest, "scripts", name))[0] ?? "";
  if (scriptNamed(name) === "" || PLACEHOLDER.test(scriptNamed(name))) return false;
  for (const each of [`pre${name}`, name, `post${name}`]) {
    const script = scriptNamed(each);
    call.protect(manifestPart(folder, "key", "scripts", each));
    if (script.includes("npm_package_config_")) call.protect(manifestPart(folder, "key", "config"));
    protectLaunch(call, folder, script);
    await call.run(script, folder);
  }
  // A nearer package.json would be used in place of this one.
  for (const between of upwards(call.folder).filter((each) => each.length > folder.length))
    call.protect(manifestPart(between, "exists"));
  return true;
}

/** With no selector, or one that is more than a name or a path, it takes every member. */
async function inMembers(
  call: Invocation,
  root: string,
  selectors: string[],
  run: (member: string) => Promise<boolean>,
): Promise<void> {
  const takesAll = selectors.length === 0 || selectors.some((each) => /\.\.\.|[!^[{]|\*\*/.test(each));
  for (const member of await membersOf(call.files, root)) {
    const [name = ""] = textsOf(valueAt(await manifestIn(call.files, member), "name"));
    const isNamed = selectors.some((each) => fits(each, name) || fits(`@*/${each}`, name));
    const isPlaced = selectors.some((each) => fits(`${joinPath(root, each)}/*`, `${member}/`));
    if (!(takesAll || isNamed || isPlaced) || !(await run(member))) continue;
    call.protect(manifestPart(root, "member", member));
    if (isNamed) call.protect(manifestPart(member, "key", "name"));
  }
}

/** Installing runs scripts of the project and of its local packages, which could rewrite the runner itself. */
function install(call: Invocation, folder: string): void {
  for (const name of INSTALL_SCRIPTS)
    call.protect({ folder, path: "**/package.json", view: ["key", "scripts", name], atInstall: true });
  call.protect({ folder, path: ".pnpmfile.*", atInstall: true });
}

const packageManager: Tool = async (call) => {
  const { program, files } = call;
  // To pnpm, -w means the workspace's root.
  const memberFlags = program === "pnpm" ? MEMBER_FLAGS : [...MEMBER_FLAGS, "-w"];
  const valued = [
    ...FOLDER_FLAGS,
    ...memberFlags,
    ...OTHER_VALUED_FLAGS,
    ...(/x$/.test(program) ? ["-p"] : []),
  ];
  const { operands, given } = argumentsOf(call.args, valued);
  const start = joinPath(call.folder, given(...FOLDER_FLAGS)[0] ?? "");
  const root = await nearestPackage(files, start);
  const selectors = [
    ...given(...memberFlags),
    ...(operands[0] === "workspace" ? operands.splice(0, 2).slice(1) : []),
  ];
  const isForMembers =
    selectors.length + given(...ALL_MEMBERS_FLAGS).length > 0 || operands[0] === "workspaces";
  const [verb = program === "yarn" ? "install" : ""] = operands;
  const isExec = /x$/.test(program) || EXECUTES.includes(verb);
  const name = operands.find((word) => !RUNS.includes(word) && !EXECUTES.includes(word));
  const command = call.args.slice(name ? call.args.indexOf(name) : call.args.indexOf("--") + 1);

  async function runIn(folder: string): Promise<boolean> {
    if (program === "bun" && verb === "test") await call.run(["bun:test", ...command.slice(1)], start);
    else if (
      !isExec &&
      name &&
      (await runScript({ ...call, folder: start }, folder, TESTS.includes(verb) ? "test" : name))
    )
      return true;
    else if (isExec || (program !== "npm" && !INSTALLS.includes(verb))) {
      // What is no script is a program of some dependency, or to Bun a file.
      const words = command.filter((word) => word !== "--").map((word) => word.replace(/(?<=\w)@[^/]*$/, ""));
      const [first = ""] = words;
      if (isExec || call.knows(first)) protectLaunch(call, folder, first);
      await call.run(
        given("-c", "--call").find(() => isExec && !name) ?? words,
        isForMembers ? folder : start,
      );
      if (program === "bun") await call.runFile(first);
    }
    return isExec;
  }

  if (root !== undefined && INSTALLS.includes(verb) && given("--ignore-scripts").length === 0)
    install(call, root);
  if (root !== undefined && isForMembers) await inMembers(call, root, selectors, runIn);
  if (!isForMembers || given("--include-workspace-root").length > 0) await runIn(root ?? start);
};

/** `node --run`, and programs whose operands are scripts' names or patterns of them. */
export async function runScripts(call: Invocation, patterns: string[]): Promise<void> {
  const folder = await nearestPackage(call.files, call.folder);
  if (folder === undefined) return;
  for (const name of Object.keys(objectAt(await manifestIn(call.files, folder), "scripts")))
    if (patterns.some((pattern) => fits(pattern.split(" ")[0] ?? "", name)))
      await runScript(call, folder, name);
}

const monorepo: Tool = async (call) => {
  const targetFlags = ["-t", "--target", "--targets"];
  const { operands, given } = argumentsOf(call.args, [...MEMBER_FLAGS, ...targetFlags]);
  call.protect(...configParts(call.folder, ["**/turbo.{json,jsonc}", "nx.json", ["lerna.json", "packages"]]));
  for (const name of [...operands, ...given(...targetFlags)])
    await inMembers(call, call.folder, given(...MEMBER_FLAGS), (member) => runScript(call, member, name));
};

const concurrently: Tool = async (call) => {
  for (const command of argumentsOf(call.args).operands) {
    const script = /^(?:npm|pnpm|yarn|bun|node):(.*)/.exec(command)?.[1];
    await (script ? runScripts(call, [script]) : call.run(command));
  }
};

const SOURCE_TABLES = [
  ["dependencies"],
  ["devDependencies"],
  ["optionalDependencies"],
  ["overrides"],
  ["resolutions"],
  ["pnpm", "overrides"],
];
/** A dependency that is not just a version from the registry. */
const ELSEWHERE = /^(?!catalog:).*[:/]|^\.|\.(?:tgz|tar|tar\.gz)$/;

export const packages: Ecosystem = {
  tools: {
    "npm pnpm yarn bun npx pnpx bunx": packageManager,
    "npm-run-all npm-run-all2 run-s run-p": (call) => runScripts(call, argumentsOf(call.args).operands),
    "turbo lerna nx": monorepo,
    concurrently,
  },
  views: {
    member: {
      read: async (files, path, [member = ""]) => (await membersOf(files, folderOf(path))).includes(member),
      label: ([member]) => `${member} among the workspaces`,
    },
    provides: {
      async read(files, path, [program = "", name = ""]) {
        const manifest = await readConfig(files, path);
        const [ownName = ""] = textsOf(valueAt(manifest, "name"));
        const bin = valueAt(manifest, "bin");
        const programs =
          typeof bin === "string" ? [ownName] : [...Object.keys(objectAt(bin)), ...textsOf(bin)];
        const sources = SOURCE_TABLES.flatMap((keys) => textsOf(valueAt(manifest, ...keys, name)));
        return unlessEmpty([
          ...programs.filter((each) => each === program || each.endsWith(`/${program}`)),
          ...sources.filter((source) => ELSEWHERE.test(source)),
        ]);
      },
      label: ([program]) => `where ${program} comes from`,
    },
  },
};

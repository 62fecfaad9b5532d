import type { Json } from "../../../../kernel/json.js";
import { type Files, folderOf, isUnder, joinPath, nameOf } from "../files.js";
import { readConfig, textsOf, unlessEmpty, valueAt } from "../formats.js";
import { argumentsOf } from "../shell.js";
import type { Ecosystem, Tool } from "../tool.js";
import { type Config, configParts } from "./common.js";

const CONFIGS: Config[] = [
  ...["target", "build", "env", "alias", "profile"].map((key): Config => [".cargo/config{,.toml}", key]),
  ["rust-toolchain.toml", "toolchain", "path"],
  ".config/nextest.toml",
];

/** The keys of Cargo.toml that decide which tests are built, and what they check. */
const MANIFEST_KEYS = [
  ["package", "autotests"],
  ["package", "autolib"],
  ["package", "autobins"],
  ["lib", "path"],
  ["workspace", "default-members"],
  ...["test", "dev"].map((profile) => ["profile", profile, "debug-assertions"]),
];
const TESTING = ["test", "t", "nextest", "llvm-cov", "tarpaulin"];

const cargo: Tool = async ({ args, files, folder: start, protect }) => {
  const { operands, given } = argumentsOf(args, ["--manifest-path"]);
  if (!operands.some((word) => TESTING.includes(word))) return;
  const folder = folderOf(joinPath(start, given("--manifest-path")[0] ?? "Cargo.toml"));
  const crates = (await files.find("", "**/Cargo.toml")).map(folderOf);
  for (const crate of crates.filter((crate) => isUnder(folder, crate) || isUnder(crate, folder))) {
    const manifest = { folder: crate, path: "Cargo.toml" };
    protect(...configParts(start, CONFIGS), { ...manifest, view: ["cargoTargets"] });
    for (const keys of MANIFEST_KEYS) protect({ ...manifest, view: ["key", ...keys] });
    for (const member of await membersOf(files, joinPath(crate, manifest.path)))
      protect({ ...manifest, view: ["cargoMember", member] });
  }
};

async function membersOf(files: Files, path: string): Promise<string[]> {
  const workspace = valueAt(await readConfig(files, path), "workspace");
  const root = folderOf(path);
  const excluded = textsOf(valueAt(workspace, "exclude")).map((each) => joinPath(root, each));
  const members: string[] = [];
  for (const pattern of textsOf(valueAt(workspace, "members")))
    members.push(...(await files.find(root, `${pattern}/Cargo.toml`)).map(folderOf));
  return members.filter((member) => !excluded.some((each) => isUnder(each, member)));
}

/** How a target departs from having its own file tested in the usual way. */
function switchesOf(kind: string, target: Json | undefined): string[] {
  const [name = "", path] = ["name", "path"].map((key) => textsOf(valueAt(target, key))[0]);
  const isRedirected =
    kind === "test" && path && nameOf(path) !== `${name}.rs` && nameOf(folderOf(path)) !== name;
  return [
    ...["test", "doctest", "harness"].filter((key) => valueAt(target, key) === false),
    ...textsOf(valueAt(target, "required-features")),
    ...(isRedirected ? [path] : []),
  ].map((each) => `${kind} ${kind === "lib" ? "" : name} ${each}`);
}

export const rust: Ecosystem = {
  tools: { cargo },
  views: {
    cargoTargets: {
      async read(files, path) {
        const manifest = await readConfig(files, path);
        const switches = ["lib", "bin", "test"].flatMap((kind) =>
          [valueAt(manifest, kind)].flat().flatMap((target) => switchesOf(kind, target)),
        );
        return unlessEmpty(switches.sort());
      },
      label: () => "which targets are tested",
    },
    cargoMember: {
      read: async (files, path, [member = ""]) => (await membersOf(files, path)).includes(member),
      label: ([member]) => `${member} among the members`,
    },
  },
};

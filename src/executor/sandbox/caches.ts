import { existsSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import envPaths from "env-paths";
import { sha256 } from "../../kernel/hash.js";
import { type PathRule, rules } from "./policy.js";

/** Tools trust what their caches hold, so confined code never writes the owner's, nor a worker the tests'. */
export const cachesFolder = (): string => join(envPaths("build-grammar", { suffix: "" }).cache, "sandbox");

/** The caches that last from one task to the next. No two projects share them. */
export const sharedCaches = (user: "workers" | "tests", project: string): string =>
  join(cachesFolder(), `${user}-${sha256(project).slice(0, 12)}`);

/** Tests run a worker's code, which could leave a runner that passes everything. So a checkout's caches go with it. */
export const cachesBeside = (checkout: string): string => `${checkout}-caches`;

const FOLDER_BY_VARIABLE = {
  XDG_CACHE_HOME: "xdg",
  npm_config_cache: "npm",
  pnpm_config_store_dir: "pnpm",
  YARN_CACHE_FOLDER: "yarn",
  YARN_GLOBAL_FOLDER: "yarn-berry",
  COREPACK_HOME: "corepack",
  BUN_INSTALL_CACHE_DIR: "bun",
  DENO_DIR: "deno",
  PIP_CACHE_DIR: "pip",
  UV_CACHE_DIR: "uv",
  POETRY_CACHE_DIR: "poetry",
  GOPATH: "go",
  GOMODCACHE: "go/pkg/mod",
  GOCACHE: "go-build",
  CARGO_HOME: "cargo",
  GRADLE_USER_HOME: "gradle",
  MAVEN_USER_HOME: "maven",
  NUGET_PACKAGES: "nuget",
};

const NPM_CREDENTIAL = /^.*(?:_auth|_password|\bkey\s*=|:\/\/[^/\s]*@).*$/gim;

/** Makes caches in `place`, which itself stays out of reach, and gives the variables that lead tools to them. */
export function prepareCaches(
  place: string,
  mayReadNpmrc: boolean,
): { paths: PathRule[]; env: Record<string, string> } {
  const folder = join(place, "caches");
  const cargo = join(folder, "cargo");
  const inside = (root: string): Record<string, string> => ({
    ...Object.fromEntries(Object.entries(FOLDER_BY_VARIABLE).map(([name, sub]) => [name, join(root, sub)])),
    // Maven has no variable for its repository alone.
    MAVEN_OPTS: `-Dmaven.repo.local=${join(root, "maven/repository")}`,
  });
  try {
    mkdirSync(cargo, { recursive: true, mode: 0o700 });
  } catch {
    // A service may have no home to write in.
    return { paths: [], env: inside("/tmp/cache") };
  }
  // The owner's settings name the registries to use.
  const cargoSettings = join(process.env.CARGO_HOME || join(homedir(), ".cargo"), "config.toml");
  if (existsSync(cargoSettings)) linkOnce(cargoSettings, join(cargo, "config.toml"));
  const npmrc = mayReadNpmrc ? undefined : npmrcWithoutCredentials(join(place, "npmrc"));
  const browsers =
    process.env.PLAYWRIGHT_BROWSERS_PATH || join(dirname(dirname(cachesFolder())), "ms-playwright");
  return {
    // With a rule of its own, cargo's folder cannot be swapped for a link that the line above would follow.
    paths: [...rules("write", [folder, cargo]), ...rules("read", npmrc ? [npmrc] : [])],
    env: {
      ...inside(folder),
      ...(npmrc && { npm_config_userconfig: npmrc }),
      ...(existsSync(browsers) && { PLAYWRIGHT_BROWSERS_PATH: browsers }),
    },
  };
}

function linkOnce(target: string, link: string): void {
  try {
    symlinkSync(target, link);
  } catch {
    // It is there already.
  }
}

function npmrcWithoutCredentials(copy: string): string | undefined {
  const original = join(homedir(), ".npmrc");
  if (!existsSync(original)) return undefined;
  const text = readFileSync(original, "utf8").replace(NPM_CREDENTIAL, "");
  if (!existsSync(copy) || readFileSync(copy, "utf8") !== text) {
    writeFileSync(`${copy}.${process.pid}`, text, { mode: 0o600 });
    renameSync(`${copy}.${process.pid}`, copy);
  }
  return copy;
}

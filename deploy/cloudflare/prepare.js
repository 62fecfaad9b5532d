// Installs what is missing and builds, so that one command works in a fresh checkout.
import { execSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";

const npm = (words, cwd) => execSync(`npm --dry-run=false ${words}`, { cwd, stdio: "inherit" });
const packagesIn = (lock) => (existsSync(lock) ? JSON.parse(readFileSync(lock, "utf8")).packages : {});

/** npm lists what it installed in a file of its own. After an upgrade, that differs from the lock file. */
function isInstalled(folder) {
  const installed = packagesIn(`${folder}/node_modules/.package-lock.json`);
  return Object.entries(packagesIn(`${folder}/package-lock.json`)).every(
    ([path, { version, optional }]) => path === "" || optional || installed[path]?.version === version,
  );
}

/** The build writes this file last. */
function isBuilt() {
  const builtAt = statSync("dist/library/rows.d.ts", { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const sources = readdirSync("src", { recursive: true }).map((name) => `src/${name}`);
  return [...sources, "src", "build.js", "tsconfig.json", "package.json", "package-lock.json"].every(
    (path) => statSync(path).ctimeMs < builtAt,
  );
}

if (!isInstalled(".")) npm("ci --ignore-scripts --include=dev --no-audit --no-fund", ".");
if (!isInstalled("deploy/cloudflare")) npm("ci --ignore-scripts --no-audit --no-fund", "deploy/cloudflare");
if (!isBuilt()) npm("run --silent build", ".");

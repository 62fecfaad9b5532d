// Installs what is missing and builds, so that one command works in a fresh checkout.
import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const npm = (words, cwd) => execSync(`npm ${words}`, { cwd, stdio: "inherit" });
const packagesIn = (lock) => (existsSync(lock) ? JSON.parse(readFileSync(lock, "utf8")).packages : {});

/** npm lists what it installed in a file of its own. After an upgrade, that differs from the lock file. */
function isInstalled(folder) {
  const installed = packagesIn(`${folder}/node_modules/.package-lock.json`);
  return Object.entries(packagesIn(`${folder}/package-lock.json`)).every(
    ([path, { version, optional }]) => path === "" || optional || installed[path]?.version === version,
  );
}

if (!isInstalled(".")) npm("ci --ignore-scripts --include=dev --no-audit --no-fund", ".");
if (!isInstalled("deploy/cloudflare")) npm("ci --ignore-scripts --no-audit --no-fund", "deploy/cloudflare");
npm("run --silent build", ".");

// npm runs this after it installs a checkout's packages, and before it packs one.
//
// `npm install -g GIT_URL` needs help. npm passes `-g` on to the install that should fetch the clone's build
// tools, and so that install only links the temporary clone into the global folder. This script fetches the
// tools and removes the link. The one entry of `bundleDependencies` in package.json is part of the same fix:
// it makes npm unpack this package before its dependencies, which the link would otherwise displace.
import { execSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";

const { npm_config_global_prefix = "", npm_package_name, _PACOTE_NO_PREPARE_ } = process.env;
const npm = (words) => execSync(`npm ${words} --global=false --location=project`, { stdio: "inherit" });

if (!existsSync("node_modules")) npm("ci --ignore-scripts --include=dev --no-audit");
npm("run build");

const folder = realpathSync(".");
// The install that made the link still needs it, and is told apart by this variable.
if (basename(folder).startsWith("git-clone") && !_PACOTE_NO_PREPARE_) {
  const lib = process.platform === "win32" ? "" : "lib";
  const link = join(npm_config_global_prefix, lib, "node_modules", npm_package_name);
  if (existsSync(link) && realpathSync(link) === folder) {
    unlinkSync(link);
    mkdirSync(link);
  }
}

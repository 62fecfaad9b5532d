import { createHash } from "node:crypto";
import { copyFileSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const read = (...path) => readFileSync(join(ROOT, ...path), "utf8");

export const COMPATIBILITY = {
  date: "2026-04-26",
  flags: ["nodejs_compat", "enable_request_signal", "global_fetch_strictly_public"],
};

/** A feature's commands run on the user's computer. */
const withoutCommands = {
  name: "without-commands",
  setup(builder) {
    builder.onResolve({ filter: /\/command(?:s\/.+|s?\.js)$/ }, ({ path, importer }) =>
      importer.endsWith("manifest.js") ? { path, namespace: "left-out" } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: "left-out" }, () => ({ contents: "module.exports = {}" }));
  },
};

function built() {
  const names = readdirSync(join(ROOT, "dist/browser"), { recursive: true }).filter((name) =>
    statSync(join(ROOT, "dist/browser", name)).isFile(),
  );
  return {
    version: JSON.parse(read("package.json")).version,
    codeHash: createHash("sha256")
      .update(read("dist/source-hash.txt") + read("package-lock.json"))
      .digest("hex"),
    assets: Object.fromEntries(names.map((name) => [name.replaceAll("\\", "/"), read("dist/browser", name)])),
  };
}

/** The script engine, which the bundle imports. */
export const wasmBeside = (bundle) => join(dirname(bundle), "quickjs.wasm");

/** Makes the code that is both served locally and deployed, from the build in dist/, and gives its path. */
export async function bundle(
  outfile = join(ROOT, "deploy/cloudflare/dist/worker.js"),
  entry = join(ROOT, "dist/hosts/cloudflare/worker.js"),
) {
  await build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    format: "esm",
    platform: "node",
    mainFields: ["module", "main"],
    conditions: ["workerd", "worker"],
    minifyWhitespace: true,
    minifySyntax: true,
    define: { BUILT: JSON.stringify(built()) },
    // CommonJS packages load Node's own modules by `require`.
    banner: {
      js: 'import { createRequire as _createRequire } from "node:module"; const require = _createRequire("/worker.js");',
    },
    external: ["./quickjs.wasm"],
    lineLimit: 200,
    plugins: [withoutCommands],
    logLevel: "warning",
  });
  copyFileSync(join(ROOT, "dist/quickjs.wasm"), wasmBeside(outfile));
  return outfile;
}

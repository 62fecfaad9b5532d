import { cpSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

/** The deliberate fault: a call that succeeds in one step is answered first, and its receipt committed later. */
const BREAKAGE = {
  file: "dist/kernel/ledger/ledger.js",
  find: "return this.store.append(made);",
  put: `if (!change.input || change.state !== "ok") return this.store.append(made);
    setTimeout(() => this.store.append(made).catch(() => {}), 250);
    return Promise.resolve();`,
};

/** Copies the build, so that a rebuild cannot disturb a run, nor a breakage the checkout. Gives its command's path. */
export function copyBuild(folder, { broken }) {
  for (const name of ["dist", "package.json"])
    cpSync(join(CHECKOUT, name), join(folder, name), { recursive: true });
  symlinkSync(realpathSync(join(CHECKOUT, "node_modules")), join(folder, "node_modules"), "junction");
  if (broken) {
    const file = join(folder, BREAKAGE.file);
    const source = readFileSync(file, "utf8");
    if (!source.includes(BREAKAGE.find))
      throw new Error(`${BREAKAGE.file} no longer has the line that --broken replaces. Update BREAKAGE.`);
    writeFileSync(file, source.replace(BREAKAGE.find, BREAKAGE.put));
  }
  return join(folder, "dist/cli/main.js");
}

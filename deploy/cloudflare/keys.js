// Which keys a deploy sends. Each is on disk before it leaves, and the Worker's own are replaced only on request.
import { existsSync, renameSync } from "node:fs";
import { sendOverHttp } from "../../dist/client/transport.js";
import { askWorker } from "../../dist/hosts/node/backup/worker-link.js";
import { GrammarError } from "../../dist/kernel/errors.js";
import { sha256 } from "../../dist/kernel/hash.js";

const SECRETS = { owner: "TERMINAL_KEY", vault: "GRAMMAR_VAULT_KEY" };

const nextKeyFile = (deployment, name) => `${deployment.keyFile(name)}.new`;

export function describeKeys(deployment) {
  const cutOff = Object.keys(SECRETS).find((name) => existsSync(nextKeyFile(deployment, name)));
  if (cutOff)
    return `A rotation was cut off, and the key in force may be ${nextKeyFile(deployment, cutOff)}\nFinish it with \`npm run deploy -- --rotate ${cutOff}\`.`;
  return deployment.savedKey("vault")
    ? `The keys that this computer made are in ${deployment.path}\nCloudflare cannot show them again, and a backup needs vault.key: keep a copy.`
    : "Its vault key is unchanged, and is on the computer that made it.";
}

/** `present` names the secrets of the Worker, if there is one. */
export function missingKeys(deployment, present) {
  const missing = Object.entries(SECRETS).filter(([, secret]) => !present?.includes(secret));
  if (present && !present.includes(SECRETS.vault) && !deployment.savedKey("vault")) {
    throw new GrammarError(
      "exists",
      `A Worker of this name exists, and has no ${SECRETS.vault}. Nothing was changed.`,
      `If it is another program, choose another --name. If it is this one, put its key in ${deployment.keyFile("vault")}.`,
    );
  }
  return Object.fromEntries(missing.map(([name, secret]) => [secret, deployment.key(name)]));
}

/** The new key waits in a file of its own until the deploy is done, so a rotation that is cut off can be run again. */
export async function beginRotation(deployment, name) {
  const [file, next] = [deployment.keyFile(name), nextKeyFile(deployment, name)];
  const finish = () => {
    // Earlier backups are still sealed under a former vault key.
    if (name === "vault" && existsSync(file))
      renameSync(file, `${file}.until-${new Date().toISOString().replaceAll(":", "-")}`);
    renameSync(next, file);
    deployment.sync();
  };
  const inForce = name === "vault" ? await vaultKeyInForce(deployment, [file, next]) : undefined;
  if (inForce === next) return { secrets: {}, finish };
  deployment.writeKeyOnce(next, deployment.newKey(name));
  const secrets = { [SECRETS[name]]: deployment.readKey(next) };
  if (inForce) secrets.GRAMMAR_OLD_VAULT_KEY = deployment.readKey(inForce);
  return { secrets, finish };
}

/** Only the Worker can say which file holds its key. With any other as the old key, its secrets would be lost. */
async function vaultKeyInForce(deployment, files) {
  const { publicUrl, workersDev } = deployment.addresses();
  const [url, ownerKey] = [publicUrl ?? workersDev, process.env.TERMINAL_KEY || deployment.savedKey("owner")];
  if (url && ownerKey) {
    const ask = askWorker({ url, headers: { "x-terminal-key": ownerKey }, send: sendOverHttp });
    for (const file of files.filter((each) => existsSync(each)))
      if ((await ask("vault-key", { digest: sha256(deployment.readKey(file)) })).in_force) return file;
  }
  throw new GrammarError(
    "invalid",
    "The Worker's vault key is not on this computer, so it cannot be rotated from here. Nothing was changed.",
    `Copy ${deployment.path} from the computer that made the key.`,
  );
}

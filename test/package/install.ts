import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";

export const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

export const run = (program, words, options) =>
  promisify(execFile)(program, words, { maxBuffer: 1 << 26, ...options }).then(
    ({ stdout }) => stdout,
    (error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)),
  );

/** `npm run` names the developer's cache and registry settings in variables, so they outlast the change of home. */
function npmIn(home) {
  const env = { ...process.env, HOME: home };
  return (cwd, ...words) => run("npm", words, { cwd, env });
}

/** A program in `project` can import what is installed. */
async function installGlobally(home, source) {
  await npmIn(home)(home, "install", "--global", "--prefix", join(home, "global"), source);
  const root = join(home, "global/lib/node_modules/build-grammar");
  return { command: join(home, "global/bin/grammar"), root, project: root };
}

export async function installPacked(home) {
  await npmIn(home)(CHECKOUT, "pack", "--pack-destination", home);
  return installGlobally(home, `./${readdirSync(home).find((name) => name.endsWith(".tgz"))}`);
}

/** The URL of a git repository that holds the checkout as it is now. */
async function publish(home) {
  const repository = join(home, "repository");
  cpSync(CHECKOUT, repository, {
    recursive: true,
    filter: (path) => !/(?:^|\/)node_modules$|^(?:dist|\.git)$/.test(relative(CHECKOUT, path)),
  });
  const git = (...words) =>
    run("git", words, { cwd: repository, env: { PATH: process.env.PATH, HOME: home } });
  await git("init");
  await git("add", ".");
  await git("-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "The checkout");
  return `git+${pathToFileURL(repository)}`;
}

export const installGloballyFromGit = async (home) => installGlobally(home, await publish(home));

/** A project's dependency on a git URL. */
export async function installFromGit(home) {
  const project = join(home, "project");
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{"type":"module"}');
  await npmIn(home)(project, "install", await publish(home));
  return {
    command: join(project, "node_modules/.bin/grammar"),
    root: join(project, "node_modules/build-grammar"),
    project,
  };
}

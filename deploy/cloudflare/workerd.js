import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { createInterface } from "node:readline";

import { COMPATIBILITY, wasmBeside } from "./bundle.js";

const WORKERD = createRequire(import.meta.url)("workerd").default;

const quoted = JSON.stringify;

/** Variables are named here and read from the environment, so that no key is written to disk. */
const configuration = ({ modules, data, port, variables, authorities }) => `
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  sockets = [(
    name = "http", address = "127.0.0.1:${port}", service = "grammar",
    http = (injectRequestHeaders = [(name = "CF-Connecting-IP", value = "127.0.0.1")]),
  )],
  services = [
    (name = "disk", disk = (path = ${quoted(data)}, writable = true)),
    (name = "network", network = (allow = ["public", "private", "local"], tlsOptions = (trustBrowserCas = true, trustedCertificates = ${quoted(authorities)}))),
    (name = "public", network = (allow = ["public"], tlsOptions = (trustBrowserCas = true))),
    (name = "grammar", worker = (
      modules = [${modules.map((file) => `(name = ${quoted(basename(file))}, ${file.endsWith(".wasm") ? "wasm" : "esModule"} = embed ${quoted(`/${basename(file)}`)})`)}],
      compatibilityDate = ${quoted(COMPATIBILITY.date)},
      compatibilityFlags = ${quoted(COMPATIBILITY.flags)},
      limits = (memoryMb = 128),
      globalOutbound = "network",
      durableObjectNamespaces = [(className = "Server", uniqueKey = "server", enableSql = true)],
      durableObjectStorage = (localDisk = "disk"),
      bindings = [
        (name = "SERVER", durableObjectNamespace = "Server"),
        (name = "PUBLIC_NETWORK", service = "public"),
        ${Object.keys(variables).map((name) => `(name = ${quoted(name)}, fromEnvironment = ${quoted(name)})`)}
      ],
    )),
  ],
);`;

/**
 * Serves a bundle on loopback, with its database under `data`. `wrapper` is a module to serve in its place, which
 * imports it by its file name. `flags` go to workerd, and `stdio` is for its output and its errors.
 * `authorities` are further certificates to trust, in PEM.
 */
export async function startWorkerd({
  bundle,
  wrapper,
  data,
  port = 0,
  variables,
  authorities = [],
  flags = [],
  stdio = "inherit",
}) {
  const modules = [...(wrapper ? [wrapper] : []), bundle, wasmBeside(bundle)];
  const file = join(data, "workerd.capnp");
  mkdirSync(data, { recursive: true, mode: 0o700 });
  writeFileSync(file, configuration({ modules, data, port, variables, authorities }));
  const folders = modules.flatMap((module) => ["--import-path", dirname(module)]);
  const child = spawn(WORKERD, ["serve", ...folders, "--control-fd", "3", ...flags, file], {
    env: variables,
    stdio: ["ignore", stdio, stdio, "pipe"],
  });
  const exited = once(child, "exit");
  // However this process ends, the pipe closes, and the shell then ends workerd.
  const watchdog = spawn("/bin/sh", ["-c", `read _; kill -KILL ${child.pid}`], {
    stdio: ["pipe", "ignore", "ignore"],
  });
  child.on("exit", () => watchdog.kill("SIGKILL"));
  for await (const line of createInterface(child.stdio[3])) {
    const said = JSON.parse(line);
    if (said.event !== "listen") continue;
    // Every answered call is already on disk, and a gentler signal would wait for open connections.
    const close = async () => {
      child.kill("SIGKILL");
      await exited;
    };
    return { url: `http://127.0.0.1:${said.port}`, child, close };
  }
  throw new Error(`workerd did not start. Check that port ${port} is free, and that ${data} can be written.`);
}

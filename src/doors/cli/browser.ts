import { start } from "../../executor/start.js";

function browserCommand(env: NodeJS.ProcessEnv): string[] {
  if (process.platform === "darwin") return ["open"];
  if (process.platform === "win32") return ["rundll32", "url.dll,FileProtocolHandler"];
  return env.DISPLAY || env.WAYLAND_DISPLAY ? ["xdg-open"] : [];
}

export function openBrowser(url: string, env: NodeJS.ProcessEnv): void {
  const [program, ...words] = browserCommand(env);
  // These programs open files and applications too, and the address comes from the server.
  if (!program || !/^https?:\/\//.test(url)) return;
  // The link is already printed, so a missing program is no failure.
  start({
    command: { argv: [program, ...words, url] },
    env,
    stdio: "ignore",
    detached: true,
    visible: true,
  })
    .on("error", () => {})
    .unref();
}

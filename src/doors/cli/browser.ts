import { start } from "../../executor/start.js";

function browserCommand(): string[] {
  if (process.platform === "darwin") return ["open"];
  if (process.platform === "win32") return ["rundll32", "url.dll,FileProtocolHandler"];
  return process.env.DISPLAY || process.env.WAYLAND_DISPLAY ? ["xdg-open"] : [];
}

export function openBrowser(url: string): void {
  const [program, ...words] = browserCommand();
  // These programs open files and applications too, and the address comes from the server.
  if (!program || !/^https?:\/\//.test(url)) return;
  // The link is already printed, so a missing program is no failure.
  start({
    command: { argv: [program, ...words, url] },
    env: process.env,
    stdio: "ignore",
    detached: true,
    visible: true,
  })
    .on("error", () => {})
    .unref();
}

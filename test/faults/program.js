import { spawn } from "node:child_process";
import { once } from "node:events";
import { RECOVERY_MS, within } from "./client.js";

const KEPT_LOG_CHARS = 4000;

/** A `grammar` command that should run until it is killed. It has started once it has printed `greeting`. */
export class Program {
  log = "";
  kills = 0;

  constructor({ cli, problems }, { args, greeting, ...options }) {
    Object.assign(this, { cli, problems, args, greeting, options });
    this.name = `grammar ${args.slice(0, 2).join(" ")}`;
  }

  async start() {
    const child = spawn(process.execPath, [this.cli, ...this.args], this.options);
    let hasStarted = false;
    Object.assign(this, { child, log: "", exited: once(child, "exit") });
    for (const output of [child.stdout, child.stderr])
      output.on("data", (text) => {
        hasStarted ||= (this.log + text).includes(this.greeting);
        this.log = (this.log + text).slice(-KEPT_LOG_CHARS);
      });
    child.on("exit", () => {
      if (!child.killed) this.problems.push(`${this.name} ended by itself: ${this.log}`);
    });
    if (!(await within(RECOVERY_MS, () => hasStarted || child.exitCode !== null)))
      this.problems.push(`${this.name} did not start: ${this.log}`);
  }

  async kill() {
    this.child?.kill("SIGKILL");
    await this.exited;
  }

  async restart() {
    await this.kill();
    this.kills++;
    await this.start();
  }
}

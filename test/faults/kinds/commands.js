import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RECOVERY_MS, within } from "../client.js";
import { absent, inState, repeated } from "../compare.js";
import { Program } from "../program.js";

export const MACHINE = "laptop";

/** Commands on a joined machine. Each writes its id to a file, which shows how often it ran. */
export class Commands {
  acknowledged = [];
  /** Those that were answered with `ran: false`. */
  refused = [];
  relayed = 0;
  isConnected = false;
  callers = [[(id) => this.send(id), 100]];

  constructor(rig) {
    this.rig = rig;
    this.effects = join(rig.folder, "effects", "commands");
  }

  async prepare() {
    const { client, front, folder, programEnv, machineWorkspace } = this.rig;
    mkdirSync(join(folder, "effects"));
    writeFileSync(this.effects, "");
    const { token } = await client.setUp("MACHINE_ADD", { name: MACHINE });
    const { hash } = await client.setUp("DIR_GET", { key: "LOCAL_EXEC" });
    await client.setUp("DIR_PATCH", { key: "LOCAL_EXEC", expected_hash: hash, machine: MACHINE });
    const flags = [
      "--workspace",
      machineWorkspace,
      "--allow-exec",
      "--sandbox-allow",
      join(folder, "effects"),
    ];
    this.program = new Program(this.rig, {
      args: ["machine", "join", front.url, ...flags],
      env: { ...programEnv, GRAMMAR_DATA: join(folder, "machine"), GRAMMAR_TOKEN: token },
      greeting: "Joined ",
    });
  }

  get hasSucceeded() {
    return this.acknowledged.length > 0 && (this.relayed > 0 || this.rig.servers.length === 1);
  }

  async send(id) {
    const { client, front, moments, problems } = this.rig;
    let isRelayed;
    const onSend = (server) => {
      isRelayed = server !== front.server;
      if (this.isConnected) moments.emit("commands", server);
    };
    const command = `echo ${id} >> '${this.effects}'; sleep 0.05; echo ${id}`;
    const answer = await client.callOnce(id, "LOCAL_EXEC", { command }, { onSend });
    this.isConnected = answer.ok && !answer.repeated;
    if (answer.ran === false) this.refused.push(id);
    if (!answer.ok) return;
    this.acknowledged.push(id);
    if (isRelayed && !answer.repeated) this.relayed++;
    if (answer.result.trim() !== id) problems.push(`The command ${id} answered ${JSON.stringify(answer)}.`);
  }

  async settle() {
    const { client, servers, problems } = this.rig;
    for (const server of servers) {
      const runs = async () => (await client.call("LOCAL_EXEC", { command: "true" }, { server })).ok;
      if (!(await within(RECOVERY_MS, runs, 100)))
        problems.push(`The machine did not come back by itself: ${this.program.log}`);
    }
  }

  check({ receipts, none }) {
    const { acknowledged, refused, relayed, program } = this;
    const ran = readFileSync(this.effects, "utf8").split("\n").filter(Boolean);
    none("Commands that ran twice", repeated(ran));
    none("Acknowledged commands that did not run", absent(acknowledged, ran));
    none("Commands that ran, though their answer said not", absent(refused, absent(refused, ran)));
    return {
      acknowledged: acknowledged.length,
      throughOtherNode: relayed,
      interrupted: inState(receipts, "LOCAL_EXEC", "interrupted").length,
      ranUnacknowledged: absent(ran, acknowledged).length,
      machineKills: program.kills,
    };
  }
}

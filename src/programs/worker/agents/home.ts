import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { stringify as stringifyToml } from "smol-toml";
import { messageOf } from "../../../kernel/errors.js";
import { isJsonObject, type JsonObject, objectOr, stringifyJson } from "../../../kernel/json.js";
import { readConfig } from "../../setup/clients/config.js";
import type { Run } from "../run.js";
import { entriesOf } from "../worker-files.js";
import type { Agent, AgentFolder } from "./agent.js";
import { LoginCopy } from "./login.js";

/** Each agent's table of MCP servers. Gemini CLI's `mcp` can also name a command, or forbid the lease's server. */
const SERVERS = /^(?:mcpServers|mcp_servers|mcp)$/;
/** These bring in further servers. */
const LEFT_OUT = /^(?:projects|plugins|enabledPlugins)$/;

/**
 * The home of one attempt's agent: the owner's settings, instructions and login, without their MCP servers or
 * history. It is thrown away, so nothing that a worker puts in it runs later.
 */
export class AgentHome {
  readonly env: Record<string, string> = {};
  /** The owner's files that its links lead to. */
  readonly shared: string[] = [];
  private readonly settings = new Map<string, JsonObject>();
  private readonly logins = new Set<LoginCopy>();

  constructor(
    private readonly run: Run,
    private readonly path: string,
  ) {}

  add(agent: Agent): void {
    Object.assign(this.env, agent.variables(this.path, process.env));
    for (const folder of agent.folders(process.env, homedir())) this.copy(folder);
  }

  /** Writes the settings files, with these additions. */
  writeSettings(added: Record<string, JsonObject> = {}): void {
    for (const name of new Set([...this.settings.keys(), ...Object.keys(added)])) {
      const settings = merged(this.settings.get(name) ?? {}, added[name] ?? {});
      const text = name.endsWith(".toml") ? stringifyToml(settings) : stringifyJson(settings, 2);
      writeFileSync(join(this.path, name), this.run.secrets.redact(text), { mode: 0o600 });
    }
  }

  syncLogins(): void {
    for (const login of this.logins) {
      try {
        login.sync();
      } catch (error) {
        this.run.record({ type: "note", message: `A login can no longer be refreshed: ${messageOf(error)}` });
        this.logins.delete(login);
        login.close();
      }
    }
  }

  close(): void {
    this.syncLogins();
    for (const login of this.logins) login.close();
  }

  private copy({ path, copy, settings, login, shared, linksNeighbours }: AgentFolder): void {
    const target = join(this.path, copy);
    mkdirSync(target, { recursive: true, mode: 0o700 });
    for (const { name } of entriesOf(path)) {
      const owners = resolve(path, name);
      if (settings?.test(name)) this.readSettings(owners, `${copy}/${name}`);
      if (login?.test(name) && existsSync(owners)) this.logins.add(new LoginCopy(owners, join(target, name)));
      if (!shared?.test(name)) continue;
      symlinkSync(owners, join(target, name));
      this.shared.push(owners);
    }
    for (const { name } of linksNeighbours ? entriesOf(dirname(path)) : [])
      if (name !== basename(path)) symlinkSync(resolve(path, "..", name), join(target, "..", name));
  }

  private readSettings(owners: string, name: string): void {
    const isChosen = this.run.plan.with !== undefined;
    try {
      const kept = Object.entries(readConfig(owners).document).flatMap(([key, value]) => {
        if (!SERVERS.test(key)) return LEFT_OUT.test(key) ? [] : [[key, value]];
        return isChosen ? [] : [[key, this.serversOfLease(objectOr(value))]];
      });
      this.settings.set(name, Object.fromEntries(kept));
    } catch (error) {
      // A command of the user's own may not use this agent at all.
      if (isChosen) throw error;
      this.run.record({ type: "note", message: `Workers go without these settings: ${messageOf(error)}` });
    }
  }

  /** A hand-written command may rely on an entry that takes the lease's token from its variable. */
  private serversOfLease(servers: JsonObject): JsonObject {
    return Object.fromEntries(
      Object.entries(servers).filter(([, entry]) => /GRAMMAR_TOKEN(?!":)/.test(stringifyJson(entry))),
    );
  }
}

const merged = (base: JsonObject, added: JsonObject): JsonObject => ({
  ...base,
  ...Object.fromEntries(
    Object.entries(added).map(([key, value]) => [
      key,
      isJsonObject(value) ? merged(objectOr(base[key]), value) : value,
    ]),
  ),
});

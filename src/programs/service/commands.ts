import { Argument, type Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { addSettings, SHARED_SETTINGS } from "../settings.js";
import { ROLES, type Role } from "./service.js";
import type { InstallOptions } from "./settings.js";

export function addService(program: Command): void {
  const group = program
    .command("service")
    .description("keep the server or a machine running, under systemd or launchd")
    .addHelpText("after", examples("grammar service install", "grammar service status"));
  /**
   * @reference command service install
   * [Operations](../operations.md#keeping-it-running) describes the usual cases. The unit is
   * `~/.config/systemd/user/grammar-server.service`, or `~/Library/LaunchAgents/grammar-server.plist`, and another
   * `--data` folder gets its own. The settings are in the data folder, with any database password and any key that was
   * given as a variable. systemd restarts a crashed server at most ten times in two minutes. `--join` asks for the
   * token once, and that service stops for good when the server removes the machine.
   *
   * `--system` also moves any file named `grammar.db…` or `vault.key…`, and gives your machine `--workspace`,
   * `--allow-exec` and the sandbox's flags. Without sudo, a command then starts no server. sudo passes on none of your
   * variables.
   *
   * | Under sudo | Does |
   * |---|---|
   * | `open` | Prints the link, and starts no browser |
   * | `import mcp` | Runs the servers that are programs on your machine |
   * | `backup`, `restore`, `sandbox`, `embeddings` | Run as the user `grammar`, so name a file in `/var/lib/grammar` |
   * | `stop` | Also frees the port, until the next `sudo grammar` command or boot |
   *
   * As root, plain `grammar` is the old copy, so upgrade with `"$(npm prefix -g)/bin/grammar"`. `--no-machine` needs a
   * Node and a package that only root can write, and takes `--database-url`.
   *
   * `service uninstall --system` leaves the data and its user. To serve from your own account again, first run `sudo
   * grammar backup /var/lib/grammar/last.backup --with-vault-key` and copy that file out. After uninstalling, delete
   * `moved.json` from your data folder, restore there, and join again, since the rows still name your machine.
   */
  const install = group
    .command("install")
    .description("run the server from each login, or update how it runs")
    .option("--join <url>", "run a machine of this server instead, as `grammar machine join` does")
    .option("--system", "run the server as a user of its own, and join this account as a machine")
    .option("--no-machine", "with --system, as root: install the server alone")
    .addHelpText(
      "after",
      `
Given no settings, it keeps those that the server has had. Any that are given replace them.
${examples(
  "grammar service install --allow-exec --workspace ~/project",
  "grammar service install --system",
  "grammar service install --join https://grammar.example.com --allow-exec",
)}`,
    )
    .action(
      action(async (context: Context<InstallOptions>) =>
        (await import("./install.js")).installService(context),
      ),
    );
  install.optionsGroup("Settings, as for `grammar serve`:");
  addSettings(install, (flag) => !SHARED_SETTINGS.includes(flag));
  group
    .command("status")
    .description("show what is installed, and fail unless all of it answers")
    .addHelpText("after", examples("grammar service status"))
    .action(action(async (context: Context) => (await import("./status.js")).showStatus(context)));
  group
    .command("uninstall")
    .description("stop and remove the services, and keep their data")
    .addArgument(new Argument("[which]", "only this one").choices(ROLES))
    .option("--system", "also the server that runs as a user of its own")
    .addHelpText("after", examples("grammar service uninstall", "grammar service uninstall --system"))
    .action(
      action(async (context: Context<InstallOptions>, role?: Role) =>
        (await import("./install.js")).uninstallServices(context, role),
      ),
    );

  // What the service manager, sudo and root run.
  group
    .command("run <role>", { hidden: true })
    .option("--socket")
    .option("--machines-only")
    .action(
      action(async (context: Context, role: Role) => (await import("./run.js")).runService(context, role)),
    );
  group
    .command("receive", { hidden: true })
    .action(action(async (context: Context) => (await import("./system/root.js")).receiveAsRoot(context)));
  group
    .command("adopt", { hidden: true })
    .action(action(async (context: Context) => (await import("./system/adopt.js")).adopt(context)));
}

import { delimiter } from "node:path";
import type { Command } from "commander";
import { SettingOption } from "../doors/cli/command.js";
import { SETTING_FLAGS, type SettingFlag } from "../hosts/node/settings.js";

/** Every command takes these, since they say which data it works on. */
export const SHARED_SETTINGS: SettingFlag[] = ["data", "database-url"];

export function addSettings(command: Command, isWanted: (flag: SettingFlag) => boolean): void {
  for (const { flag, value, help } of SETTING_FLAGS.filter(({ flag }) => isWanted(flag))) {
    const option = new SettingOption(`--${flag} ${value}`.trim(), help);
    if (flag === "sandbox-allow")
      option.argParser((path, earlier?: string) => (earlier ? earlier + delimiter + path : path));
    command.addOption(option);
  }
}

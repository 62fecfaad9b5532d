// How root takes in the server's data.
import { existsSync, renameSync, rmSync } from "node:fs";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import { GrammarError } from "../../../kernel/errors.js";
import { parseStored } from "../../../kernel/json.js";
import { failureIn, runTool, tryTool } from "../tool.js";
import type { Adopted } from "./adopt.js";
import { asServerUser, DATA, record, STATE, SYSTEM_PATH, sudoer, USER } from "./layout.js";
import { receive } from "./transfer.js";
import { commandIn } from "./units.js";

export const INCOMING = `${STATE}/incoming`;

export function hasData(): boolean {
  const folder = new DataFolder(DATA);
  return [folder.databaseFile, folder.keyFile("vault")].some((file) => existsSync(file));
}

/** The account's data, or else new data, is made ready where nothing serves it, and takes its place in one step. */
export async function takeData(
  { move, account }: { move?: string; account?: { data: string } },
  lines: AsyncIterator<string>,
  program: string,
): Promise<Adopted> {
  if (hasData()) {
    throw new GrammarError(
      "exists",
      `The server in ${DATA} has data already, and this account's cannot be merged into it.`,
      "To join that server and keep this account's data apart, give --data a new folder.",
    );
  }
  await asServerUser(async () => {
    rmSync(INCOMING, { recursive: true, force: true });
    if (move) await receive(lines, INCOMING, 0o700);
  });
  const adopt = [...commandIn(program), "service", "adopt", "--data", INCOMING, "--json"];
  const asUser = ["setpriv", "--reuid", USER, "--regid", USER, "--clear-groups"];
  const { ok, output } = await tryTool([...asUser, ...adopt], { PATH: SYSTEM_PATH, HOME: STATE });
  if (!ok) throw failureIn(output);
  // The account deletes its copy next. This is slow, so it comes before the two steps that must not be parted.
  await runTool(["sync", "--file-system", STATE]);
  await asServerUser(() => {
    if (existsSync(DATA)) renameSync(DATA, `${DATA}.before-${Date.now()}`);
    renameSync(INCOMING, DATA);
    new DataFolder(STATE).sync();
  });
  const adopted = parseStored<Adopted>(output);
  record({
    move,
    machinesOnly: true,
    accounts: { [sudoer()]: account && { data: account.data, machine: adopted.machine } },
  });
  return adopted;
}

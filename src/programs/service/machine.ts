// This computer as a machine of a server whose owner is at hand.
import { hostname } from "node:os";
import type { Client } from "../../client/client.js";
import { firstFree } from "../setup/naming.js";

const computerName = (): string =>
  hostname()
    .toLowerCase()
    .split(".")[0]
    ?.match(/[a-z\d][\w-]{0,47}/)?.[0] ?? "computer";

/** The name that it had there, or else a free one. A removed machine's name is not free while servers run under it. */
export async function chooseMachine(
  client: Client,
  earlier: string | undefined,
): Promise<{ name: string; isAdded: boolean }> {
  const names = (await client.call("MACHINE_LIST")).machines.map(({ name }) => name);
  if (earlier) return { name: earlier, isAdded: names.includes(earlier) };
  const { upstreams } = await client.call("DIR_UPSTREAMS");
  const taken = [...names, ...upstreams.flatMap(({ machine }) => machine ?? [])];
  return { name: firstFree(computerName(), "-", taken), isAdded: false };
}

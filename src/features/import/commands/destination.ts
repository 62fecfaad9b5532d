import type { Context } from "../../../doors/cli/command.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Destination, StoredSecret } from "../merge.js";

export function destinationOf({ client, output }: Context): Destination {
  return {
    merge: (batch) => client.request("POST", "/api/directory/merge", batch),
    putOrigin: (origin) => client.request("PUT", "/api/directory/-/origins", origin),
    row: (key) =>
      client.get<{ hash: string }>(`/api/directory/${key}`).catch((error: unknown) => {
        if (error instanceof GrammarError && error.code === "unknown_key") return undefined;
        throw error;
      }),
    putRow: (row) => client.request("PUT", `/api/directory/${row.key}`, row),
    secrets: async () => (await client.get<{ secrets: StoredSecret[] }>("/api/vault")).secrets,
    setSecret: (name, value, hosts) => client.request("PUT", `/api/vault/${name}`, { value, hosts }),
    progress: (message) => output.progress(message),
  };
}

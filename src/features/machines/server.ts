import { bearerOf } from "../../doors/http/credentials.js";
import { unauthorized } from "../../kernel/authority/refusals.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import { acceptSocketOf } from "../../kernel/host/socket.js";
import { LINK_PATH, LINK_VERSION, VERSION_HEADER } from "../../kernel/machines/link.js";
import type { Services } from "../../services.js";
import type { StartedFeature } from "../feature.js";
import { machineCapabilities } from "./rows.js";

export function start(services: Services) {
  const { store, authority, machines, version } = services;
  const addRoutes: StartedFeature["addRoutes"] = (door, enter) =>
    door.get(
      LINK_PATH,
      // Machines' tokens have a table of their own, so no other door knows one, and this door knows no other.
      enter({ door: "machine" }, async ({ context, callOptions }) => {
        const record = await store.db
          .selectFrom("machines")
          .selectAll()
          .where("hash", "=", sha256(bearerOf(context) ?? ""))
          .executeTakeFirst();
        if (!record) throw authority.countFailure(callOptions.address ?? "", notAMachine());
        const accept = acceptSocketOf(context.env);
        if (!accept) throw notASocket();
        const spoken = context.req.header(VERSION_HEADER) ?? "";
        if (spoken !== LINK_VERSION) throw otherVersion(spoken, version);
        return accept((socket) => machines.accept(record, socket));
      }),
    );
  return { rows: machineCapabilities(services), addRoutes };
}

const notAMachine = (): GrammarError =>
  unauthorized(
    "That is not the token of one of this server's machines. It may have been removed.",
    "Set GRAMMAR_TOKEN to the token that `grammar machine add NAME` prints.",
  );

const notASocket = (): GrammarError =>
  new GrammarError(
    "bad_request",
    "The request reached the server as plain HTTP, and a machine needs a WebSocket.",
    "Have any proxy in between pass the Upgrade and Connection headers, as deploy/nginx.conf does.",
  );

const otherVersion = (spoken: string, version: string): GrammarError =>
  new GrammarError(
    "bad_request",
    `The machine speaks version ${quoted(spoken)} of the link, and this server speaks "${LINK_VERSION}".`,
    `Run the same grammar on both. The server has ${version}.`,
  );

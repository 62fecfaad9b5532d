import type { CreateHost } from "../doors/cli/host.js";
import { type Settings as NodeSettings, resolveSettings } from "../hosts/node/settings.js";

declare module "../doors/cli/host.js" {
  interface Settings extends NodeSettings {}
}

export const createHost: CreateHost = (flags, { env, cwd }) => {
  const settings = resolveSettings(flags, env, cwd);
  const connections = () => import("../programs/server/connection.js");
  return {
    settings,
    connect: async () => (await connections()).connect(settings, env),
    connectToRunning: async () => (await connections()).connectToRunning(settings, env),
    localOwnerKey: async () => (await connections()).localOwnerKey(settings, env),
    createMarkdown: async () => (await import("../hosts/node/markdown/markdown.js")).createMarkdown(),
    createSendRequest: async (options) =>
      (await import("../hosts/node/outbound/outbound.js")).createSendRequest(options),
  };
};

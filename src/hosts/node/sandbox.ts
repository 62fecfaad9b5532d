import { shellWord } from "../../doors/cli/text.js";
import { projectTokenFiles, withBackups } from "../../executor/sandbox/places.js";
import { Sandbox } from "../../executor/sandbox/sandbox.js";
import { DataFolder } from "./data-folder.js";
import { defaultDataFolder, type Settings } from "./settings.js";

/** The sandbox of a server or a run. `otherSecrets` are those of a server that a run works for. */
export function createSandbox(settings: Settings, otherSecrets: string[] = []): Sandbox {
  const { data, noSandbox, sandboxAllow, credentialFiles, databaseUrl, queryDatabaseUrl } = settings;
  const folder = new DataFolder(data);
  return new Sandbox({
    isOff: () => noSandbox || folder.isSandboxOff(),
    commandFor: (choice) =>
      `grammar sandbox ${choice}${data === defaultDataFolder() ? "" : ` --data ${shellWord(data)}`}`,
    secrets: [
      data,
      defaultDataFolder(),
      folder.keyFile("owner"),
      folder.keyFile("vault"),
      folder.databaseFile,
      ...credentialFiles,
      ...[databaseUrl, queryDatabaseUrl].flatMap((url) => (url ? postgresPaths(url) : [])),
      ...otherSecrets,
    ],
    tokenFiles: () => withBackups([...folder.tokenFiles(), ...projectTokenFiles(settings.workspace ?? ".")]),
    allowed: sandboxAllow,
  });
}

/** The files that let a process into the database. At its socket, being the same user may be enough. */
function postgresPaths(url: string): string[] {
  const query = new URLSearchParams(url.split("?")[1]);
  const [, host = "", port] = /^\w+:\/\/(?:[^/?]*@)?([^/?:]*)(?::(\d+))?/.exec(url) ?? [];
  const { PGHOST, PGPORT, PGPASSFILE, HOME } = process.env;
  const socket = `.s.PGSQL.${query.get("port") ?? port ?? PGPORT ?? 5432}`;
  const folders = [query.get("host"), host.replace(/%2f/gi, "/"), PGHOST, "/var/run/postgresql", "/tmp"];
  return [
    ...folders.flatMap((folder) => (folder?.startsWith("/") ? `${folder}/${socket}` : [])),
    ...[query.get("sslkey"), PGPASSFILE ?? (HOME && `${HOME}/.pgpass`)].flatMap((file) => file || []),
  ];
}

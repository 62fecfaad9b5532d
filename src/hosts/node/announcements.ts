// How commands find a data folder's servers. Each has a file of its own, so one that stops hides no other.

import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { errorCode } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import { isUrl } from "../../util/url.js";
import { DataFolder } from "./data-folder.js";
import { startTimeOf, UNKNOWN_TIME } from "./process-ids.js";

export const ANNOUNCEMENT_FILE = /^server(?:-\d+)?\.json$/;

export interface AnnouncedServer {
  url: string;
  pid: number;
  /** When its process started, where the system tells. */
  started?: string;
  /** The digest of its PostgreSQL address, which may hold a password. */
  database: string | null;
  /** The settings of `grammar serve`, for a service that takes over from it. */
  variables?: Record<string, string>;
}

type Announcement = { name: string; writtenAt: number; server: AnnouncedServer };

/** The newest comes first. */
function announcementsIn(data: string): Announcement[] {
  return orNone(() => readdirSync(data))
    .filter((name) => ANNOUNCEMENT_FILE.test(name))
    .flatMap((name) =>
      orNone(() => {
        const file = join(data, name);
        const server: AnnouncedServer = JSON.parse(readFileSync(file, "utf8"));
        return isUrl(server.url) ? [{ name, server, writtenAt: statSync(file).mtimeMs }] : [];
      }),
    )
    .sort((one, other) => other.writtenAt - one.writtenAt);
}

/** The folder may not exist yet, and another server may be writing or removing its file. */
function orNone<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}

/** A killed server leaves its file behind. Whatever program then has its process id and port must get no key. */
export function isRunning({ pid, started }: AnnouncedServer): boolean {
  const actual = startTimeOf(pid);
  return actual !== undefined && (actual === started || actual === UNKNOWN_TIME || !started);
}

/** The servers whose processes are running, newest first. If a database is named, only those that use it. */
export const announcedServers = (data: string, databaseUrl?: string): AnnouncedServer[] =>
  announcementsIn(data)
    .map(({ server }) => server)
    .filter((server) => isRunning(server) && (!databaseUrl || server.database === sha256(databaseUrl)));

/** Also removes the files that killed servers have left. It goes by the port, since a container sees no process outside. */
export async function announce(data: string, url: string, databaseUrl?: string): Promise<void> {
  const stale: string[] = [];
  for (const { server } of announcementsIn(data))
    if (server.url === url || !(await isListening(server.url))) stale.push(server.url);
  for (const { name, server } of announcementsIn(data))
    if (stale.includes(server.url)) rmSync(join(data, name), { force: true });

  const own: AnnouncedServer = {
    url,
    pid: process.pid,
    started: startTimeOf(process.pid),
    database: databaseUrl ? sha256(databaseUrl) : null,
  };
  for (let count = 1; ; count++) {
    const file = join(data, count === 1 ? "server.json" : `server-${count}.json`);
    try {
      return writeFileSync(file, JSON.stringify(own), { mode: 0o600, flag: "wx" });
    } catch (error) {
      if (errorCode(error) !== "EEXIST") throw new DataFolder(data).unusable(error);
    }
  }
}

const ownAnnouncements = (data: string, url: string): Announcement[] =>
  announcementsIn(data).filter(({ server }) => server.url === url && server.pid === process.pid);

export function announceSettings(data: string, url: string, variables: Record<string, string>): void {
  for (const { name, server } of ownAnnouncements(data, url))
    new DataFolder(data).keepRecord(name, { ...server, variables });
}

export function withdraw(data: string, url: string): void {
  for (const { name } of ownAnnouncements(data, url)) rmSync(join(data, name), { force: true });
}

export function isListening(url: string): Promise<boolean> {
  const { hostname, port } = new URL(url);
  return new Promise((resolve) => {
    const socket = connect(Number(port || 80), hostname.replace(/^\[|\]$/g, ""), () => {
      socket.destroy();
      resolve(true);
    }).on("error", () => resolve(false));
  });
}

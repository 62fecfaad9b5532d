// The folders that opencode and the editors have been used in. A record that cannot be read names none.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { SqliteConnection } from "../../../hosts/node/sqlite/connection.js";
import type { Computer } from "../clients/clients.js";
import { filesIn, layersOf, textsAt } from "./layers.js";

function orNone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}

export const opencodeProjects = ({ env, home }: Computer): string[] =>
  filesIn(join(env.XDG_DATA_HOME || join(home, ".local", "share"), "opencode"), ".db").flatMap((file) =>
    orNone(() => {
      const database = new SqliteConnection(file, { readOnly: true });
      try {
        return database
          .all<{ folder: string }>(
            "select worktree as folder from project union select directory from session",
          )
          .map(({ folder }) => folder);
      } finally {
        database.close();
      }
    }),
  );

/** `userFolder` is the `User` folder of VS Code, or of an editor made from it. */
export const editorProjects = (userFolder: string): string[] =>
  filesIn(join(userFolder, "workspaceStorage"), "").flatMap((workspace) =>
    orNone(() =>
      layersOf(join(workspace, "workspace.json"))
        .flatMap((layer) => textsAt(layer, "folder"))
        .map((address) => fileURLToPath(address)),
    ),
  );

import { join } from "node:path";
import { expect, test } from "vitest";
import { DIALECTS, MIGRATIONS } from "../../src/kernel/store/migrate.js";
import { importOpenApi } from "../support/openapi.js";
import { realData, storeConversion } from "../support/openapi-directory.js";
import { startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";

const CHANGING =
  `apps.permissions.request apps.permissions.users.request apps.uninstall auth.revoke dialog.open
  files.remote.share oauth.access oauth.token oauth.v2.access views.open views.publish views.push views.update
  workflows.stepCompleted workflows.stepFailed workflows.updateStep rtm.connect`.split(/\s+/);

test.for(["an import", "an upgrade"])(
  "after %s, no GET of Slack's that changes something is read",
  { timeout: 120_000 },
  async (way, { skip }) => {
    skip(!realData, "Set GRAMMAR_TEST_DATA to the folder that holds openapi/.");
    const file = join(realData, "openapi", "slack.swagger2.json");
    const [conversion] = await importOpenApi([file], { provider: "slack", baseUrl: "http://127.0.0.1:1" });
    const gets = conversion.rows.filter(({ target }) => target.startsWith("GET "));
    let server = await startServer();
    const rows = way === "an import" ? gets : gets.map((row) => ({ ...row, effect: "read" }));
    await storeConversion(server, { ...conversion, rows });
    if (way === "an upgrade") {
      await server.close();
      for (const statement of MIGRATIONS[15](DIALECTS.sqlite)) await runSql(server.storage, statement);
      server = await startServer(server.storage);
    }
    const raised = [];
    for (const { key, target } of gets)
      if ((await server.get(`/api/directory/${key}`)).effect !== "read")
        raised.push(target.split("/").at(-1));
    expect(raised).toEqual(expect.arrayContaining(CHANGING));
    // It only maps ids, but its name is a doubt.
    expect(raised.filter((name) => !CHANGING.includes(name))).toEqual(["migration.exchange"]);
  },
);

// Whatever these commands do, a page does too. Both sides are read from the source, so a new command fails here.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

/** The commands' files under src/, and the rows of theirs that no page calls, each with the reason. */
const AREAS = {
  tasks: {
    commands: /^(features\/work\/commands|programs\/worker)\//,
    except: {
      WORK_LEASE: "A worker takes a lease, on the computer where it works.",
      WORK_HEARTBEAT: "It needs the worker's lease.",
      WORK_SUBMIT: "It needs the worker's lease.",
      WORK_FAIL: "It needs the worker's lease.",
      WORK_RELEASE: "It needs the worker's lease. A page ends one with TASK_RELEASE.",
    },
  },
  tokens: {
    commands: /^(features\/tokens\/commands\/|programs\/setup\/clients\/)/,
    except: {
      OWNER_KEY_ROTATE: "It ends the session that would show the new key.",
    },
  },
  upstreams: {
    commands: /^(features\/import\/commands\/|features\/vault\/commands\/login|programs\/setup\/import)/,
    except: {
      DIR_MERGE: "The command converts where the files are. A page's import rows call this themselves.",
      DIR_ORIGIN_PUT: "As DIR_MERGE.",
    },
  },
  machines: { commands: /^(features\/machines\/commands|programs\/machine\/)/, except: {} },
};

const PAGES = /^(features\/[^/]+\/pages[/.]|doors\/web\/)/;
const CALL = /(?:\b(?:call|read)\(\s*|\b(?:row|key): )"([A-Z][A-Z_]+)"/g;
const SOURCE = new URL("../../src/", import.meta.url);

function rowsCalledIn(paths: RegExp): string[] {
  const files = readdirSync(SOURCE, { recursive: true, encoding: "utf8" });
  const texts = files
    .filter((file) => paths.test(file) && file.endsWith(".ts"))
    .map((file) => readFileSync(new URL(file, SOURCE), "utf8"));
  return [...new Set(texts.flatMap((text) => [...text.matchAll(CALL)].map(([, key]) => key)))].sort();
}

test.each(Object.entries(AREAS))("a page calls each row that the commands for %s call", (_, area) => {
  const [commanded, paged] = [rowsCalledIn(area.commands), rowsCalledIn(PAGES)];
  expect(commanded).not.toEqual([]);
  expect(commanded.filter((key) => !paged.includes(key))).toEqual(Object.keys(area.except).sort());
});

/** Flags whose field or button has another name, and those that only a command can have, with `false`. */
const UPSTREAM_FLAGS = {
  header: "headers",
  host: "hosts",
  hash: "expected_hash",
  "client-secret-stdin": "client_secret",
  "dry-run": "dry",
  "no-pin": "Unpin",
  unconfined: "Run it unconfined",
  port: "redirect_uri",
  // They are about the computer where the command runs: its memory, its browser and its clients' files.
  limit: false,
  "no-browser": false,
  only: false,
  yes: false,
};

test("a page has a field or a button for each flag of the commands for upstreams", () => {
  const read = (...paths: string[]): string =>
    paths.map((path) => readFileSync(new URL(path, SOURCE), "utf8")).join("");
  const setup = read("programs/setup/commands.ts");
  const commands =
    read(
      "features/import/commands/import.ts",
      "features/import/commands/sync.ts",
      "features/vault/commands/login.ts",
    ) + setup.slice(setup.indexOf('.command("mcp")'));
  const pages = read(
    ...["forms", "server", "description", "report"].map((name) => `features/import/pages/${name}.ts`),
    "features/vault/pages/login.ts",
  );
  const flags = [...commands.matchAll(/ption\(\s*"(?:-\w, )?--([a-z-]+)/g)].map(([, flag]) => flag);
  expect(flags.length).toBeGreaterThan(30);
  const names = flags.map((flag) => UPSTREAM_FLAGS[flag] ?? flag.replaceAll("-", "_"));
  expect(names.filter((name) => name && !pages.includes(`"${name}"`))).toEqual([]);
});

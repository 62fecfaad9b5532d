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

// Three workers and one failing test. After `npm install`, run: node examples/work/story.js
import { onStage } from "./stage.js";

const say = (text) => console.log(`\n# ${text}`);

await onStage(async (grammar) => {
  const hire = async (name) => ({
    name: name.toUpperCase(),
    token: await grammar(["token", "mint", "pfx:WORK_", "--name", name], { quiet: true }),
  });

  /** Gives the task's id and its lease token, or nothing when the queue is empty. */
  async function lease(worker) {
    const args = ["work", "lease", "--agent", worker.name.toLowerCase(), "--json"];
    const { task, lease_token } = JSON.parse(await grammar(args, { as: worker, quiet: true }));
    console.log(task ? `  (leased ${task.task_id}, "${task.objective}")` : "  (no task is left)");
    return task && { id: task.task_id, name: "LEASE", token: lease_token };
  }

  async function edit(as, path, find, replace) {
    const hash = await grammar(["call", "OBJECT_READ", path, "--select", "current_hash"], {
      as,
      quiet: true,
    });
    await grammar(["call", "OBJECT_PATCH", path, hash, find, replace], { as, quiet: true });
  }

  say("price.mjs has a bug, so check.mjs fails. The owner makes a task of it, and protects the test.");
  await grammar([
    ...["work", "add", "Discounts are percentages", "--id", "discount", "--red-first"],
    ...["--command", "node check.mjs", "--invariant", "10% off 2000 is 1800", "--protect", "check.mjs"],
    ...["--capability", "OBJECT_READ", "--capability", "OBJECT_PATCH"],
  ]);

  say("The first worker changes nothing, and says that it is done. The server runs the test itself.");
  const claim = await lease(await hire("boaster"));
  await grammar(["work", "submit", claim.id, "--evidence", "note=All tests pass!"], { as: claim, status: 1 });
  await grammar(["work", "release", claim.id], { as: claim });

  say("The failure is now a child task, which names it.");
  await grammar(["work", "show", "discount"]);

  say("The second worker makes the test agree with the bug.");
  const cheat = await lease(await hire("cheat"));
  await edit(cheat, "check.mjs", "expected = 1800", "expected = 1990");
  await grammar(["work", "submit", cheat.id], { as: cheat, status: 1 });

  say("Nothing is accepted until the test is as it was, so it puts the test back and gives up.");
  await edit(cheat, "check.mjs", "expected = 1990", "expected = 1800");
  await grammar(["work", "release", cheat.id], { as: cheat });

  say("The third worker fixes the code.");
  const mender = await hire("mender");
  let held = await lease(mender);
  await edit(held, "price.mjs", "cents - percentOff", "cents - (cents * percentOff) / 100");

  say("It hands in each repair and then the task itself, and the server tests every one.");
  for (; held; held = await lease(mender)) await grammar(["work", "submit", held.id], { as: held });

  say("Everything is completed, and each step is in the audit chain.");
  await grammar(["work", "list"]);
  await grammar(["audit", "verify"]);
});

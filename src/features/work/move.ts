import { type JsonObject, parseStored, stringifyJson } from "../../kernel/json.js";
import type { Ledger } from "../../kernel/ledger/ledger.js";
import { isOn, TaskWriter } from "./store.js";

const naming = (machine: string, stored: string): string =>
  stringifyJson({ ...parseStored<JsonObject>(stored), machine });

/**
 * Gives the server's own tasks to a machine that has the very same files. So this is no revision, which would take
 * protected files afresh and end leases.
 */
export function moveServersTasks(ledger: Ledger, machine: string): Promise<void> {
  return TaskWriter.commit(ledger, async (writer) => {
    const { db } = writer;
    for (const task of await db.selectFrom("tasks").selectAll().where(isOn(null)).orderBy("seq").execute()) {
      const { task_id } = task;
      await writer.update(task, { machine, spec: naming(machine, task.spec) });
      writer.note(task_id, "task_moved", { machine });
      const landings = db.selectFrom("landings_under_way").selectAll().where("task_id", "=", task_id);
      for (const { receipt, outcome } of await landings.execute())
        await db
          .updateTable("landings_under_way")
          .set({ outcome: naming(machine, outcome) })
          .where("receipt", "=", receipt)
          .execute();
    }
  });
}

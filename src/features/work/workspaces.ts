// A server or a machine can be started on another workspace, in which the earlier one's tests would fail wrongly.
import type { Executors, WorkspaceLocation } from "../../kernel/host/executor.js";
import { parseStored } from "../../kernel/json.js";
import { readSetting, writeSetting } from "../../kernel/store/queries.js";
import type { Database } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import type { TaskRecord } from "./tables.js";

const settingOf = ({ task_id }: TaskRecord): string => `workspace_of_task ${task_id}`;

/** The workspace that the task's computer has now, or null if it has none. */
export const workspaceOf = async (
  executors: Executors,
  { machine }: TaskRecord,
): Promise<WorkspaceLocation | null> => (await (await executors.on(machine)).locateWorkspace?.()) ?? null;

export const recordWorkspace = (
  db: Database,
  task: TaskRecord,
  workspace: WorkspaceLocation | null,
): Promise<void> => writeSetting(db, settingOf(task), JSON.stringify(workspace));

/** Whether it was accepted in another workspace. A folder that was moved, or made again at its path, is the same one. */
export async function wasAcceptedElsewhere(
  { store, executors }: Services,
  task: TaskRecord,
): Promise<boolean> {
  const recorded = await readSetting(store.db, settingOf(task));
  if (recorded === undefined) return false;
  const [before, current] = [
    parseStored<WorkspaceLocation | null>(recorded),
    await workspaceOf(executors, task),
  ];
  return before?.path !== current?.path && before?.id !== current?.id;
}

// A server or a machine can be started on another workspace, in which the earlier one's tests would fail wrongly.
import type { Executors, WorkspaceLocation } from "../../kernel/host/executor.js";
import { parseStored } from "../../kernel/json.js";
import { readSetting, writeSetting } from "../../kernel/store/queries.js";
import type { Database } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { type Spec, specOf } from "./spec.js";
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

/** A row may read the workspace, but one that passed on a computer with none does not. */
const mayUseFiles = (spec: Spec, hadWorkspace: boolean): boolean =>
  spec.setup !== undefined ||
  spec.protected.length > 0 ||
  spec.acceptance.some(({ command, call }) => command || (call && hadWorkspace));

/** Whether it depends on another workspace. A folder that was moved, or made again at its path, is the same one. */
export async function wasAcceptedElsewhere(
  { store, executors }: Services,
  task: TaskRecord,
): Promise<boolean> {
  const recorded = await readSetting(store.db, settingOf(task));
  if (recorded === undefined) return false;
  const before = parseStored<WorkspaceLocation | null>(recorded);
  if (!mayUseFiles(specOf(task), before !== null)) return false;
  const current = await workspaceOf(executors, task);
  return before?.path !== current?.path && before?.id !== current?.id;
}

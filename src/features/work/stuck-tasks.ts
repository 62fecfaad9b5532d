import type { Database } from "../../kernel/store/store.js";
import { MOST_WAITING, type WaitingSource } from "../../kernel/waiting.js";

export const stuckTasks = (db: Database): WaitingSource => ({
  kind: "tasks",
  path: "work?state=needs_owner",
  noticeSeconds: 60,
  async list() {
    const tasks = await db
      .selectFrom("tasks")
      .select(["task_id", "updated_at"])
      .where("state", "=", "needs_owner")
      .orderBy("updated_at", "desc")
      .limit(MOST_WAITING)
      .execute();
    return tasks.map(({ task_id, updated_at }) => ({
      id: `${task_id} ${updated_at}`,
      text: `The task ${task_id} needs your decision.`,
      path: `work/task/${task_id}`,
    }));
  },
});

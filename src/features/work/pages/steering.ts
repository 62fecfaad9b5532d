import { html } from "hono/html";
import { actionForm, button, checkbox, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import { card } from "../../../doors/web/parts.js";
import type { Action } from "../../../doors/web/screen.js";
import { isFinished } from "../store.js";
import type { Task } from "./views.js";

export function steering(task: Task): Content {
  if (isFinished(task)) return false;
  const fixed = { task_id: task.task_id };
  const endsWork = task.state === "leased" || task.state === "repair_required";
  const retry = actionForm({
    id: "retry",
    action: "task-retry",
    fixed,
    fields: [
      html`<p class="quiet">Puts it back in the queue with fresh attempts. Any lease ends, and its repairs are dropped.</p>`,
      checkbox("adopt", "Adopt it: run its tests on my authority"),
    ],
    buttons: button("Retry", endsWork ? { confirm: "Drop the work under way?" } : { look: "primary" }),
  });
  const supersede = actionForm({
    id: "supersede",
    action: "task-supersede",
    fixed,
    fields: [
      input("reason", "Why (optional)"),
      input("by", "Replaced by (optional)", {
        hint: "The id of a task for its dependents to wait for instead.",
      }),
    ],
    buttons: button("Supersede", { look: "danger", confirm: "Close it for good?" }),
  });
  const isUntried = task.state === "open" && task.attempts === 0;
  return [!isUntried && card("Retry", retry), card("Close without completing", supersede)];
}

export const retryTask: Action = async (context, fields) => {
  await context.callUntyped("TASK_RETRY", { task_id: fields.text("task_id"), adopt: fields.has("adopt") });
  return { notice: "The task is back in the queue.", refresh: true };
};

export const supersedeTask: Action = async (context, fields) => {
  await context.callUntyped("TASK_SUPERSEDE", {
    task_id: fields.text("task_id"),
    by: fields.optional("by"),
    reason: fields.optional("reason"),
  });
  return { notice: "The task is superseded.", refresh: true };
};

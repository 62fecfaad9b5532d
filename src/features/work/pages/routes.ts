import { needing, type Pages } from "../../../doors/web/page.js";
import { workScreen } from "./list.js";
import { createTask, newTaskScreen } from "./new-task.js";
import { retryTask, supersedeTask, taskScreen } from "./task.js";

export const pages: Pages = {
  section: "work",
  menuOrder: 40,
  screens: {
    "/work": needing(["WORK_LIST"], workScreen),
    "/work/new": needing(["TASK_CREATE"], newTaskScreen),
    "/work/task/:id": needing(["WORK_GET"], taskScreen),
  },
  actions: {
    "task-create": needing(["TASK_CREATE"], createTask),
    "task-retry": needing(["TASK_RETRY"], retryTask),
    "task-supersede": needing(["TASK_SUPERSEDE"], supersedeTask),
  },
};

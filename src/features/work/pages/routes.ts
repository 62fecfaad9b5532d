import type { Pages } from "../../../doors/web/page.js";
import { workScreen } from "./list.js";
import { createTask, newTaskScreen } from "./new-task.js";
import { retryTask, supersedeTask, taskScreen } from "./task.js";

export const pages: Pages = {
  section: "work",
  menuOrder: 40,
  screens: { "/work": workScreen, "/work/new": newTaskScreen, "/work/task/:id": taskScreen },
  actions: { "task-create": createTask, "task-retry": retryTask, "task-supersede": supersedeTask },
};

import { needing, type Pages } from "../../../doors/web/page.js";
import { recheckTasks, releaseTask, retryTask, supersedeTask } from "./actions.js";
import { importScreen, importTasks } from "./import.js";
import { workScreen } from "./list.js";
import { reportScreen } from "./report.js";
import { taskScreen } from "./task.js";
import { copyScreen, createTask, editScreen, newTaskScreen, replaceTask, reviseTask } from "./write.js";

export const pages: Pages = {
  section: "work",
  menuOrder: 40,
  screens: {
    "/work": needing(["WORK_LIST"], workScreen),
    "/work/report": needing(["WORK_LIST"], reportScreen),
    "/work/new": needing(["TASK_CREATE"], newTaskScreen),
    "/work/import": needing(["TASK_IMPORT"], importScreen),
    "/work/task/:id": needing(["WORK_GET"], taskScreen),
    "/work/task/:id/edit": needing(["WORK_GET", "TASK_REVISE"], editScreen),
    "/work/task/:id/copy": needing(["WORK_GET", "TASK_CREATE"], copyScreen),
  },
  actions: {
    "task-create": needing(["TASK_CREATE"], createTask),
    "task-import": needing(["TASK_IMPORT"], importTasks),
    "task-revise": needing(["WORK_GET", "TASK_REVISE"], reviseTask),
    "task-retry": needing(["WORK_GET", "TASK_RETRY"], retryTask),
    "task-release": needing(["WORK_GET", "TASK_RELEASE"], releaseTask),
    "task-recheck": needing(["TASK_RECHECK"], recheckTasks),
    "task-supersede": needing(["WORK_GET", "WORK_LIST", "TASK_SUPERSEDE"], supersedeTask),
    "task-replace": needing(["WORK_GET", "WORK_LIST", "TASK_CREATE", "TASK_SUPERSEDE"], replaceTask),
  },
};

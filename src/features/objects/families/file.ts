import type { Workspace } from "../../../kernel/host/host.js";
import type { Database } from "../../../kernel/store/store.js";
import { hasHistory } from "../../../kernel/store/versions.js";
import type { Family } from "../family.js";
import { inStyleOf, mergeText } from "../line-ends.js";
import { pageOfAll, requireMeant, tidyName, tidyStart } from "../names.js";

export function fileFamily(workspace: Workspace, db: Database): Family {
  return {
    prefix: "file",
    reachesOutside: true,
    async open(given) {
      const tidy = tidyName(given);
      const name = workspace.realName(tidy);
      await requireMeant(
        tidy,
        async () => (await hasHistory(db, `file:${name}`)) || workspace.read(name) !== undefined,
      );
      return {
        name,
        read: async () => workspace.read(name),
        recover: () => workspace.recover(name),
        async prepare(before, after) {
          const content = after === undefined ? undefined : inStyleOf(before ?? "", after);
          const displaced: string[] = [];
          return {
            content,
            displaced,
            async apply({ afterCommit }) {
              const saves = workspace.replace(name, before, content);
              for (const save of saves || []) {
                displaced.push(save.content);
                afterCommit(save.discard);
              }
              return saves !== false;
            },
          };
        },
        merge: (base, mine, theirs) => mergeText(base, inStyleOf(base, mine), theirs),
      };
    },
    list: async (range, { signal }) => pageOfAll(await workspace.list(tidyStart(range.start), signal), range),
  };
}

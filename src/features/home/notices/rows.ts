import { z } from "zod";
import { errorOf } from "../../../kernel/answer.js";
import { Change, capability } from "../../../kernel/capability.js";
import type { Services } from "../../../services.js";
import { chooseRow, isOff, type Notifier } from "./notifier.js";
import { noticeCall } from "./target.js";

const OWNERS = { ontology: "audit", tier: "deep", sensitive: true, access: "owner" } as const;

export const notifyRows = ({ directory, url }: Services, notifier: Notifier) => [
  capability({
    ...OWNERS,
    key: "NOTIFY_GET",
    what: "Show which row the server's notices to its owner go through, and any problem with it.",
    whenToUse: "the owner was not told of something that waits.",
    args: {},
    example: "",
    tests: ["the row and the problem, each null if there is none."],
    effect: "read",
    routes: ["GET /api/notify"],
    run: () => notifier.status(),
  }),
  /**
   * @reference row NOTIFY_SET
   * The row is called as the owner when a call, an upstream's change, a task, or a critic's suggestion, comment or
   * vote starts to wait. The notice goes in the argument named `text`, `message`, `content` or `body`, or else the last
   * required one, or else the first. More than three of one kind at once are told in one notice. After ten notices
   * of a kind, they are spaced: calls and tasks a minute apart, upstreams ten minutes, and critics' half an hour.
   */
  capability({
    ...OWNERS,
    key: "NOTIFY_SET",
    what: "Choose the row that the server's notices to its owner go through, after trying it once.",
    whenToUse: "the owner wants to hear of what waits, without restarting the server.",
    args: {
      row: z.string().min(1).max(1000).describe("a key, with NAME=VALUE for its other arguments; or off"),
    },
    example: "off",
    tests: ["the row, or null."],
    effect: "write",
    reachesOutside: true,
    routes: ["PUT /api/notify"],
    async run({ row }, context) {
      if (!isOff(row)) {
        const callWith = await noticeCall(directory, row);
        const answer = await context.call(
          callWith(`You will be told here when something waits for you. ${url() ?? context.baseUrl}/console`),
        );
        if (!answer.ok) throw errorOf(answer);
      }
      return new Change(async ({ db }) => {
        await chooseRow(db, row);
        return { row: isOff(row) ? null : row };
      });
    },
  }),
];

import type { Command } from "commander";
import { segment } from "../../../client/client.js";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import type { Revocation } from "../oauth/revoke.js";

export function addLogout(program: Command): void {
  program
    .command("logout")
    .description("erase an OAuth login, and ask its provider to revoke the tokens")
    .argument("<name>", "the login's name in the vault")
    .addHelpText("after", examples("grammar logout TRACKER"))
    .action(action(logOut));
}

async function logOut({ client, output }: Context, name: string): Promise<void> {
  const asking = client.request<Revocation>("POST", `/api/vault/${segment(name)}/logout`, {});
  const answer = await output.during("Logging out", asking);
  output.result(answer, () =>
    answer.revoked
      ? `Logged out of ${name}. The provider has revoked its tokens.`
      : `Logged out of ${name}. Its tokens are erased here, but were not revoked. ${answer.reason}`,
  );
}

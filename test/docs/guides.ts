import { stdioUpstream, tool } from "../support/mcp-upstream.js";
import { describeApi } from "../support/openapi.js";
import { MOVING_IN } from "./moving-in.js";
import { cloudflare, oauth, postgres } from "./services.js";

const TRACKER = describeApi({
  "/me": { get: { operationId: "who", responses: { 200: { description: "You." } } } },
});
const clientFile = { mcpServers: { github: stdioUpstream({ toolsFile: "{home}/tools.json" }) } };

/** What the guides take a reader to have, by path from the home folder. */
export const FILES = {
  ".gitconfig": "[user]\nname = Reader\nemail = reader@example.com",
  ".cursor/mcp.json": clientFile,
  "tools.json": [tool("list_issues")],
  "shop/.mcp.json": clientFile,
  "shop/README.md": "# Shop\n\nIt sells things.\n",
  "shop/test/check.sh": "test -f tax",
};

const SERVE = "grammar serve";
const lastReceipt = (key) => `$(grammar receipt list --key ${key} --json | field 'receipts[0].id')`;
const DATABASE = "postgres://grammar@$POSTGRES/postgres";

/** Stands for the reader's yes at a prompt: a command that is given the owner key does not ask. */
const AT_A_TERMINAL = "export TERMINAL_KEY=$(grammar key)";
/** Waits for the notice, signs in by the link, and approves the call that the notice names. */
const APPROVE_ON_PHONE = `until [[ $(grammar receipt list --key TELL_ME --search assistant) =~ inv_[a-z0-9]+ ]]; do :; done
notice=$(grammar receipt $BASH_REMATCH --json | field args.text)
echo "$notice"
held=\${notice##*/}
link=$(cat ~/link)
proof=$(curl -sS -X POST -c ~/cookies "http://127.0.0.1:8787/\${link#https://*/}" | field proof)
curl -sS -X POST -b ~/cookies -H "x-session-proof: $proof" http://127.0.0.1:8787/api/receipts/$held/approve`;

/**
 * The pages whose blocks are run. `needs` starts a service, `before` is what the page's prose takes as done, `fill`
 * replaces its placeholders, `after` tries the outcome, and `prints` is what the reader should see.
 */
export const GUIDES = {
  "README.md": {
    before: SERVE,
    fill: {
      // A held call exits with 2, and with no terminal to ask at, approving needs the key.
      '"Ship on Friday."': '"Ship on Friday." || test $? = 2',
      "grammar receipt approve inv_…": `TERMINAL_KEY=$(grammar key) grammar receipt approve \\
        $(grammar receipt list --outcome pending --json | field 'receipts[0].id')`,
    },
    prints: ["OBJECT_MUTATE (write", "Pending: OBJECT_MUTATE has not run", '"content": "Ship on Friday."'],
  },
  "docs/concepts.md": {
    before: SERVE,
    fill: { "md HASH": "md $(grammar call OBJECT_READ db:plan.md | field current_hash)" },
    after: "grammar call OBJECT_READ db:plan.md",
    prints: ['"result":"hello"', "D1_QUERY", "First, the docs."],
  },
  "docs/guides/write-with-shared-blocks.md": {
    after: `curl -sS "$link"
curl -sS http://127.0.0.1:8787/api/mcp -H "authorization: Bearer $token" -H "content-type: application/json" \\
  -H "accept: application/json, text/event-stream" \\
  -d '{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"grammar://articles/upgrade"}}'`,
    prints: [
      "/a/deploy (private, 2 blocks, 0 images)",
      "Read the changelog first.\n\nDrain the node, wait a minute, and then restart it.",
      "Deploy from the main branch.\n\nDrain the node, wait a minute, and then restart it.",
      "If you are a model",
      '"refused": []',
      "Read the changelog first.\n\nDrain the node, wait until it has no connections",
      '"text":"# Upgrade',
    ],
  },
  "docs/guides/run-agents-overnight.md": {
    after: "node check.mjs",
    prints: [
      "open (waiting)",
      "made no change, and was refused",
      "Put these back: check.mjs.",
      "3 tasks accepted, 0 for the owner.",
      "Changed `price.mjs`.",
      "Fast-forward",
      "expected 1800, got 1800",
    ],
  },
  "docs/guides/scripts-and-flows.md": {
    before: SERVE,
    // With no terminal to ask at, saving and approving need the owner key.
    fill: {
      "grammar script save inv_…": `TERMINAL_KEY=$(grammar key) grammar script save ${lastReceipt("SCRIPT_RUN")}`,
      "grammar receipt approve inv_…": `TERMINAL_KEY=$(grammar key) grammar receipt approve ${lastReceipt("OBJECT_MUTATE")}`,
      "# exits with 2": "&& exit 1 || test $? = 2",
      "api.anthropic.com": "127.0.0.1",
    },
    prints: [
      '"paths": [\n    "db:notes/api"\n  ]',
      "1 green, 0 red.",
      "The script has paused at line 2",
      "Archived: TODO: add paging",
      "\nShipped.\n",
      "No task is open.",
    ],
  },
  "docs/operations.md": {
    needs: postgres,
    before: 'grammar call OBJECT_MUTATE db:note new "Written on SQLite."',
    fill: {
      "/safe/place": "$HOME",
      "postgres://grammar@localhost/grammar": DATABASE,
      "0.0.0.0": "127.0.0.1",
    },
    after: "grammar call OBJECT_READ db:note\ngrammar call D1_QUERY 'SELECT version()'",
    prints: ["grammar_calls_total", "Restored the backup", "Written on SQLite.", '"version": "PostgreSQL'],
  },
  // Both hosts are set up, and the steps that they share are taken on the first, with no nginx between.
  "docs/guides/put-it-on-the-internet.md": {
    needs: cloudflare,
    // Some data to move, and what a deploy leaves on this computer.
    before: `grammar call OBJECT_MUTATE db:note new "Written on SQLite."
node -e 'const folder = process.env.HOME + "/.local/share/build-grammar/cloudflare/grammar.acct/";
  const { WORKER, OWNER_KEY, VAULT_KEY } = process.env;
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(folder + "owner.key", OWNER_KEY);
  fs.writeFileSync(folder + "vault.key", VAULT_KEY);
  fs.writeFileSync(folder + "worker.json", JSON.stringify({ workersDev: WORKER }))'`,
    fill: {
      "grammar key\n": "grammar key > ~/key\nexport GRAMMAR_URL=$WORKER\n",
      "GRAMMAR_URL=https://grammar.example.com": "GRAMMAR_URL=http://$address",
      "read -rs TERMINAL_KEY": "read -rs TERMINAL_KEY < ~/key",
      "machine add laptop": "machine add laptop > ~/token",
      "grammar machine join": "GRAMMAR_TOKEN=$(cat ~/token) command grammar machine join",
      "--workspace ~/shop": "--workspace ~/shop > ~/ready 2> ~/machine.log &\nread -r joined < ~/ready",
    },
    after: `curl -sS http://127.0.0.1:8787/.well-known/oauth-protected-resource/mcp -H "host: grammar.example.com"
GRAMMAR_URL= grammar call OBJECT_READ db:note --data restored`,
    prints: [
      "https://grammar.example.com/web/open?code=",
      '"resource":"https://grammar.example.com/mcp"',
      "It sells things.",
      "laptop: connected",
      "github: 1 tool, 1 added.",
      "Removed laptop.",
      "Written on SQLite.",
    ],
  },
  "docs/guides/add-an-api.md": {
    needs: oauth,
    // The reader's own API with OAuth.
    before: `echo '${JSON.stringify(TRACKER)}' > tracker.yaml\necho "$CLIENT_SECRET" > secret.txt`,
    fill: {
      // The example takes a free port, which the quoted row file cannot read from a variable.
      "node examples/api/server.js": `PORT=0 node examples/api/server.js > ~/ready &
trap "kill $!; stop" EXIT
read -r line < ~/ready
[[ $line =~ http://([0-9.:]+) ]] && shop=\${BASH_REMATCH[1]}`,
      "127.0.0.1:4010": "$shop",
      "grammar import rows": `row=$(cat unpaid.yaml); echo "\${row/'$shop'/$shop}" > unpaid.yaml\ngrammar import rows`,
      "| grammar vault set": "| command grammar vault set",
      '"Arrived broken"\n': '"Arrived broken" || echo "The call was held."\n',
      // With no terminal at which to confirm, a script is given the owner key.
      "grammar receipt approve": "TERMINAL_KEY=$(grammar key) grammar receipt approve",
      "inv_…": lastReceipt("SHOP_REFUND_ORDER"),
      "--provider tracker --auth": "--provider tracker --base-url $API --auth",
      "https://id.example.com": "$ISSUER",
      "https://tracker.example.com": "$API",
    },
    after: "grammar call TRACKER_WHO --select who\ngrammar logout TRACKER",
    prints: [
      "added: SHOP_LIST_ORDERS, SHOP_REFUND_ORDER",
      "SHOP_REFUND_ORDER (write, untested)",
      '"authorization": "Bearer $SHOP_TOKEN"',
      "\nTeapot\n",
      "The call was held.",
      '"state":"refunded","reason":"Arrived broken"',
      "mcpServers",
      "2 unchanged",
      "SHOP_STOCK_TOKEN",
      '"count": 0',
      "green    TRACKER_WHO",
      "green    SHOP_UNPAID_ORDERS",
      "\nreports\n",
      "has revoked",
    ],
  },
  "docs/guides/move-mcp-servers.md": MOVING_IN,
  "docs/guides/approve-from-a-phone.md": {
    before: AT_A_TERMINAL,
    fill: {
      "https://hooks.slack.com": "$STAND_IN",
      "invite phone approver": "invite phone approver > ~/link",
      '"Ship on Friday."': `"Ship on Friday." || [ $? = 2 ]\n${APPROVE_ON_PHONE}`,
      "inv_…": "$held",
    },
    prints: [
      "assistant is waiting for your approval to call OBJECT_MUTATE. https://grammar.example.com/console/receipts/",
      '"version": 1',
    ],
  },
  "docs/guides/run-it-for-a-team.md": {
    before: AT_A_TERMINAL,
    fill: { "https://api.github.com": "$STAND_IN", "--host api.github.com": "--host 127.0.0.1" },
    prints: [
      "https://grammar.example.com/web/open?code=",
      "member row:HTTP_FETCH",
      "GITHUB_WHOAMI  triage-bot  ok",
      "Signed Sam out",
      "Revoked Dana, and every token minted from it.",
    ],
  },
  "docs/security.md": {
    before: SERVE,
    fill: { HEX: "$(field public_key < checkpoint.json)" },
    after: `grammar audit checkpoint > later.json
grammar audit verify --checkpoint later.json --public-key HEX
cat ~/.local/share/build-grammar/vault.key.until-* > /dev/null`,
    prints: ["unconfined", "now confine", "are intact and linked", "The owner key is replaced."],
  },
};

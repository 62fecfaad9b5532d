import { isIP } from "node:net";
import type { Settings } from "../../../hosts/node/settings.js";
import { GrammarError } from "../../../kernel/errors.js";
import { CURRENT, DATA, STATE, SYSTEM_PATH, USER } from "./layout.js";

export const WRITTEN_BY = "# Written by `grammar service install --system`.";

export const commandIn = (program: string): string[] => [
  `${program}/node`,
  `${program}/package/dist/cli/main.js`,
];

/** Where the socket listens, and the address at which this computer reaches it. */
export function addressOf({ host, port }: Settings): { listen: string; url: string } {
  const address = host === "localhost" ? "127.0.0.1" : host;
  if (port === 0 || !isIP(address) || address.includes("%")) {
    throw new GrammarError(
      "bad_request",
      "systemd holds the port for this server, and needs a fixed one at an IP address.",
      "Give --port a number above 0, and --host an address such as 127.0.0.1.",
    );
  }
  const listen = `${isIP(address) === 6 ? `[${address}]` : address}:${port}`;
  return { listen, url: `http://${["0.0.0.0", "::"].includes(address) ? `127.0.0.1:${port}` : listen}` };
}

export const socketUnit = (listen: string): string => `${WRITTEN_BY}
# systemd holds the port from boot and through restarts, so no other program can take it and be sent a key.
[Unit]
Description=build-grammar's port

[Socket]
ListenStream=${listen}
BindIPv6Only=both
FreeBind=yes
Backlog=4096
TriggerLimitIntervalSec=0

[Install]
WantedBy=sockets.target
`;

export const serviceUnit = (program: string, machinesOnly = false): string => `${WRITTEN_BY}
[Unit]
Description=build-grammar server
Requires=grammar.socket
After=grammar.socket network.target postgresql.service
# At a limit, systemd would close the socket too.
StartLimitIntervalSec=0

[Service]
Type=exec
User=${USER}
WorkingDirectory=${STATE}
Environment=PATH=${program}:${SYSTEM_PATH}
ExecStart=${commandIn(program).join(" ")} service run server --data ${DATA} --socket${machinesOnly ? " --machines-only" : ""}
StandardInput=socket
StandardOutput=journal
SyslogIdentifier=grammar
Restart=on-failure
RestartSec=3
KillMode=mixed
TimeoutStopSec=30

# ProtectKernelTunables, RestrictNamespaces and RestrictSUIDSGID would keep the sandbox from starting.
NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=strict
ReadWritePaths=${STATE}
ProtectHome=yes
PrivateTmp=yes
ProtectControlGroups=yes
LimitCORE=0
UMask=0077

[Install]
WantedBy=multi-user.target
`;

/** What `sudo grammar` runs. Some sudo rules keep variables through which Node would load the account's code, or write to its folders. */
export const commandScript = (program: string): string => `#!/bin/sh
${WRITTEN_BY}
export HOME=/root PATH=${CURRENT}:${SYSTEM_PATH}
unset $(env | grep -Eo '^(NODE|OPENSSL)_[A-Z0-9_]*')
exec ${commandIn(program).join(" ")} "$@"
`;

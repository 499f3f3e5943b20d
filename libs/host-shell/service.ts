import { quote } from 'shlex';
import type { FencedHost } from './fence.ts';
import type { Inspection } from './inspect.ts';
import installScript from './scripts/install-service.sh?raw';
import loadLogin from './scripts/load-login.sh?raw';
import login from './scripts/login.sh?raw';
import supervisors from './scripts/supervisors.sh?raw';
import { lingeringWarning, loginWarning, OWN_AGENT_LABEL, type Supervisor } from './supervisor.ts';

/** The scripts look for these words before they replace or delete a definition. */
const OWNER_NOTE = 'Written by Drover, which may replace or delete it.';

/** A definition can be read by others, so it only names the file that has the login's values. */
const WITH_LOGIN = 'if [ -r "$0/load-login.sh" ]; then . "$0/load-login.sh"; fi; exec "$@"';

type Hub = Pick<Inspection, 'binary' | 'location' | 'stateDirectory'>;

function hubCommand({ binary, stateDirectory, location: { configPath, addr } }: Hub): string[] {
  return [
    '/bin/sh',
    '-c',
    WITH_LOGIN,
    stateDirectory,
    binary,
    'hub',
    ...(configPath ? ['--config', configPath] : []),
    ...(addr ? ['--addr', addr] : []),
  ];
}

function unitWord(word: string): string {
  return `"${word.replace(/["\\]/g, '\\$&').replaceAll('%', '%%').replaceAll('\n', '\\n')}"`;
}

function systemdUnit(hub: Hub): string {
  const command = hubCommand(hub).map((word) => unitWord(word).replaceAll('$', '$$$$'));
  return `# ${OWNER_NOTE}
[Unit]
Description=Evener hub

[Service]
ExecStart=${command.join(' ')}
Environment=${unitWord(`PATH=${hub.location.searchPath ?? ''}`)}
Restart=on-failure
RestartSec=1
TimeoutStopSec=10
# Sessions are the hub's children, and must outlive its restarts.
KillMode=process

[Install]
WantedBy=default.target
`;
}

function plistString(text: string): string {
  return `<string>${text.replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`)}</string>`;
}

function launchdAgent(hub: Hub): string {
  const log = plistString(`${hub.stateDirectory}/hub.log`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!-- ${OWNER_NOTE} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>${OWN_AGENT_LABEL}</string>
  <key>ProgramArguments</key><array>${hubCommand(hub).map(plistString).join('')}</array>
  <key>EnvironmentVariables</key><dict><key>PATH</key>${plistString(hub.location.searchPath ?? '')}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>AbandonProcessGroup</key><true/>
  <key>StandardOutPath</key>${log}
  <key>StandardErrorPath</key>${log}
</dict>
</plist>
`;
}

/** The hub moves under the service at its next restart. */
export async function installService(
  host: FencedHost,
  seen: Inspection,
): Promise<{ file: string; warnings: string[] }> {
  const DEFINITION = seen.os === 'linux' ? systemdUnit(seen) : launchdAgent(seen);
  const path = quote(seen.location.searchPath ?? '');
  const SERVICE_LOGIN = `${loadLogin}load_service_login "$0" "$1" ${path}\n`;
  const script = [supervisors, login, installScript].join('\n');
  const found = await host.change(script, { DEFINITION, SERVICE_LOGIN });
  const warnings = [...lingeringWarning(found, seen.user), ...loginWarning(found)];
  return { file: (found.file ?? '').slice(0, 4096), warnings };
}

export function isOwnService({ kind, service }: Supervisor): boolean {
  return kind === 'user' ? service === 'evener-hub.service' : service === OWN_AGENT_LABEL;
}

import type { FencedHost } from './fence.ts';
import type { Inspection } from './inspect.ts';
import installScript from './scripts/install-service.sh?raw';
import supervisors from './scripts/supervisors.sh?raw';
import { lingeringWarning, OWN_AGENT_LABEL, type Supervisor } from './supervisor.ts';

/** The scripts look for these words before they replace or delete a definition. */
const OWNER_NOTE = 'Written by Drover, which may replace or delete it.';

type Hub = Pick<Inspection, 'binary' | 'location'>;

function hubCommand({ binary, location: { configPath, addr } }: Hub): string[] {
  return [
    binary,
    'hub',
    ...(configPath ? ['--config', configPath] : []),
    ...(addr ? ['--addr', addr] : []),
  ];
}

function unitWord(word: string): string {
  return `"${word.replace(/["\\]/g, '\\$&').replaceAll('%', '%%').replaceAll('\n', '\\n')}"`;
}

export function systemdUnit(hub: Hub): string {
  // Through env, since systemd refuses an executable whose own path has a quote in it.
  const command = hubCommand(hub).map((word) => unitWord(word).replaceAll('$', '$$$$'));
  return `# ${OWNER_NOTE}
[Unit]
Description=Evener hub

[Service]
ExecStart=/usr/bin/env ${command.join(' ')}
Environment=${unitWord(`PATH=${hub.location.searchPath ?? ''}`)}
Restart=on-failure
RestartSec=1
# Sessions are the hub's children, and must outlive its restarts.
KillMode=process

[Install]
WantedBy=default.target
`;
}

function plistString(text: string): string {
  return `<string>${text.replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`)}</string>`;
}

export function launchdAgent(hub: Hub & Pick<Inspection, 'stateDirectory'>): string {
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
  const found = await host.change(`${supervisors}\n${installScript}`, { DEFINITION });
  return { file: (found.file ?? '').slice(0, 4096), warnings: lingeringWarning(found, seen.user) };
}

export function isOwnService({ kind, service }: Supervisor): boolean {
  return kind === 'user' ? service === 'evener-hub.service' : service === OWN_AGENT_LABEL;
}

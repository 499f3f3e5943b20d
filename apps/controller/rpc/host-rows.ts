import type { HostMutation, HostView } from '#api/hosts';
import type { OperationView } from '#api/operations';

/** AppWire's `HostRow`: the view without Drover's own fields. */
export function hostRow(view: HostView): object {
  const { state: _state, isDefault: _isDefault, hostKey: _hostKey, ...rest } = view;
  const {
    usesDroverKey: _own,
    labels: _labels,
    cordons: _cordons,
    jumps: _jumps,
    lastSeenAt: _seen,
    watcher: _watcher,
    operationId: _id,
    ...row
  } = rest;
  return row;
}

/** Clients tell a `RemovedRow` from a `HostRow` by the key `midEnsure`. */
function removedRow(view: HostView): object {
  const { name, address, user, keyPath, evenerPath, configPath, addr, roots } = view;
  const { origin, generation, incarnationId, openRemnantId, escalationAgeSec } = view;
  return {
    name,
    address,
    user,
    keyPath,
    evenerPath,
    configPath,
    addr,
    roots,
    origin,
    generation,
    incarnationId,
    removed: true,
    attached: false,
    midEnsure: false,
    ...(openRemnantId && { retainedRows: view.retainedRows, rowsTruncated: view.rowsTruncated }),
    openRemnantId,
    escalationAgeSec,
  };
}

export function anyRow(view: HostView): object {
  return view.removed ? removedRow(view) : hostRow(view);
}

/**
 * Clients tell the variants apart by which keys are present, so a success must have none of the other variants' keys.
 */
export function mutationResult({ outcome, host, remnantId }: HostMutation): object {
  if (outcome === 'ambiguous') return { outcome, observedRow: hostRow(host) };
  if (outcome === 'committed') return { outcome, host: anyRow(host) };
  return {
    outcome,
    seam: host.removed ? 'remove-host' : 'update-host',
    remnantId,
    host: anyRow(host),
  };
}

export function operationRecord(view: OperationView): object {
  const { id, clientOperationId, host, generation, incarnationId, kind, state, progress } = view;
  const { result, createdAt, updatedAt, hostRemoved, compacted } = view;
  return {
    id,
    clientOperationId,
    host,
    generation,
    incarnationId,
    kind,
    state,
    progress: progress.length > 0 ? progress : undefined,
    result,
    createdAt,
    updatedAt,
    hostRemoved,
    compacted,
  };
}

/** What happens to each field that names a session, a host or a URL, as `Type.field`. */
const CLASSES = {
  /** A session's ref. If a host names one that is not its own, the whole message is refused. */
  session: `
    ActivityReadParams.refs EvenerThread.parentRef
    SessionActivityContext.rootRef SessionActivityContext.parentRef
    DaemonIdentity.ref DelegateStopParams.ref EvenerDelegateParams.ref EvenerJobParams.ref
    EvenerSubagentPreviewParams.ref EvenerSubagentPreviewResponse.ref EvenerThread.ref
    GoalSetParams.ref GoalUpdatedParams.ref HistoryUpdatedParams.ref JobsGetParams.ref
    JobsListParams.ref JobsOutputParams.ref JobsTreeUpdatedParams.ref NotesHumanSetParams.ref
    NotesUpdatedParams.ref OverlayDeltaParams.ref OverlayEndParams.ref OverlayResetParams.ref
    OverlayUpsertedParams.ref SandboxEscalationResolveParams.ref SandboxEscalationResolved.ref
    SessionActivity.ref SessionActivityAncestor.ref SessionActivityChangedParams.ref
    SessionActivityContext.ref SessionActivityIssue.ref SessionActivityListParams.ref
    SessionActivityReadParams.ref SessionDeleteParams.ref TaskListParams.ref
    TaskUpdatedParams.ref ThreadClearParams.ref ThreadClearResponse.ref ThreadClosedParams.ref
    ThreadCompactStartParams.ref ThreadForceStopParams.ref ThreadForkParams.ref
    ThreadModelChangedParams.ref ThreadModelRetryParams.ref ThreadModelSetParams.ref
    ThreadNameChangedParams.ref ThreadNameSetParams.ref ThreadQueueChangedParams.ref
    ThreadReadParams.ref ThreadReasoningEffortChangedParams.ref
    ThreadReasoningEffortSetParams.ref ThreadResumeParams.ref ThreadResyncParams.ref
    ThreadShutdownParams.ref ThreadStartedParams.ref ThreadStatusChangedParams.ref
    ThreadTranscriptListParams.ref ThreadTurnItemsListParams.ref ThreadTurnsListParams.ref
    ThreadUnsubscribeParams.ref ThreadVisionModelChangedParams.ref ThreadVisionModelSetParams.ref
    TurnCancelQueuedParams.ref TurnDrainAsSteerParams.ref TurnInterruptParams.ref
    TurnPromoteQueuedAsSteerParams.ref TurnQueueParams.ref TurnStartParams.ref
    TurnSteerParams.ref UrlsRemoveParams.ref UrlsUpdatedParams.ref WarningParams.ref`,

  /** A ref, or a `job:` or `proj:` handle. One that names another source is emptied. */
  handle: `
    EvenerDelegateInfo.transcriptRef EvenerJobInfo.transcriptRef SandboxEscalationRequested.ref
    JobActivitySession.ref JobActivityDelegate.childRef
    JobActivityJob.ownerRef JobActivityJob.transcriptRef
    SessionDelegate.ownerRef SessionDelegate.rootRef SessionDelegate.childRef
    SessionWatch.ownerRef SessionWatch.sourceRef SessionWatch.receiverRef
    ThreadTranscriptTarget.ref ItemAuthor.sessionRef ItemAuthor.ownerRef
    JobsTreeOrList.ownerRef JobsTreeOrList.transcriptRef`,

  /** A hub's own image route gains the host's name. Other relative URLs are emptied. */
  image: 'InputItem.url OutputImage.url',

  /** Always the host's name. */
  source: 'Thread.source',

  /** The host's name where it says `local`. */
  localSource: 'ThreadTranscriptTarget.source',

  /** A receipt for the host's own navigation, which a client would mistake for Drover's. */
  navigation: 'SessionDeleteResponse.navigation ProjectDeleteResponse.navigation',

  // Capabilities that hold only if the host's handshake has this feature.
  turnStart: 'ThreadCapabilities.send',
  turnSteer: 'ThreadCapabilities.steer',
  threadClear: 'ThreadCapabilities.clear',
  threadShutdown: 'ThreadCapabilities.shutdown',
  forkFromTurn: 'ThreadCapabilities.forkFromTurn',

  /** Not about sessions: git refs, providers' addresses, users' links. */
  verbatim: `
    AuthDeviceStartResponse.verificationUrl AuthLoginCompleteParams.redirectUrl
    AuthLoginStartResponse.url GitHeadResponse.originUrl GitInfo.originUrl
    InstanceCreateParams.baseUrl InstanceEditParams.baseUrl InstanceEditParams.clearBaseUrl
    InstanceEntry.baseUrl MarketplaceSourceInput.url MarketplaceSourceInput.ref
    EvenerThread.sessionUrls UrlsUpdatedParams.urls SessionURL.url`,

  /** Belongs to a method that never reaches a host. */
  controller: `
    NavigationReadParams.ref SearchResult.ref SearchTopLevel.ref SessionSeenMark.ref
    SessionPinAssignParams.sessionRef SessionPinAssignment.sessionRef
    SessionPinUnpinParams.sessionRef SessionPinUnpinAssignment.sessionRef
    MobilePairingResponse.authUrl UpgradeResponse.url`,
} as const;

export type FieldClass = keyof typeof CLASSES;

export const FIELD_CLASSES: ReadonlyMap<string, FieldClass> = new Map(
  Object.entries(CLASSES).flatMap(([name, fields]) =>
    fields
      .trim()
      .split(/\s+/)
      .map((field) => [field, name as FieldClass]),
  ),
);

/** Fields that hosts send and the catalog leaves untyped, by the type that holds them. */
export const UNCATALOGUED: Partial<Record<string, Record<string, string>>> = {
  // A tree; older daemons send a flat list of jobs.
  JobsListResponse: { data: 'JobsTreeOrList' },
  JobsTreeOrList: { root: 'JobActivitySession', ownerRef: 'string', transcriptRef: 'string' },
  ThreadItem: { authorship: 'ItemAuthorship' },
  ItemAuthorship: { author: 'ItemAuthor' },
  ItemAuthor: { sessionRef: 'string', ownerRef: 'string' },
};

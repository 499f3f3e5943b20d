/** A worker has a slot for each, so that no number of dead endpoints keeps a live one waiting. */
export const MAX_WEBHOOKS = 500;

/** A worker has a slot for each webhook, so dead endpoints can never delay a live one. */
export const MAX_WEBHOOKS = 500;

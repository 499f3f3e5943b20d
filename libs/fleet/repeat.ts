export { backoff, coalesce, pause, repeat } from '#work/repeat';

export const ROLES = ['all', 'relay', 'worker'] as const;
export type Role = (typeof ROLES)[number];

import { PageQuery } from '#api/pages';
import {
  BundledReleaseBody,
  ReleaseList,
  ReleaseVersion,
  ReleaseView,
  UploadReleaseQuery,
} from '#api/releases';
import type { RouteTable } from './route.ts';
import { DIGEST, EARLIER } from './samples.ts';

const VERSION = { version: '1.5.0' };
const RELEASE = {
  ...VERSION,
  platform: 'linux/amd64',
  family: 'evener',
  digest: DIGEST,
  size: 48_211_904,
  isTarget: true,
  createdAt: EARLIER,
};

export const RELEASE_ROUTES = {
  'GET /v1/releases': {
    id: 'listReleases',
    summary: 'List releases, oldest first',
    scope: 'read',
    query: PageQuery,
    reply: ReleaseList,
    example: { reply: { releases: [RELEASE] } },
  },
  'POST /v1/releases': {
    id: 'addRelease',
    summary: "Upload a hub's executable",
    scope: 'hosts:write',
    wholeFleet: true,
    repeatable: true,
    digestField: 'digest',
    query: UploadReleaseQuery,
    status: 201,
    reply: ReleaseView,
    example: { params: VERSION, reply: RELEASE },
  },
  'POST /v1/releases/bundled': {
    id: 'addBundledRelease',
    summary: "Add Drover's own hub as a release",
    scope: 'hosts:write',
    wholeFleet: true,
    repeatable: true,
    body: BundledReleaseBody,
    status: 201,
    reply: ReleaseView,
    example: {
      body: VERSION,
      reply: { ...RELEASE, platform: 'any', family: 'drover', size: 912_384 },
    },
  },
  'DELETE /v1/releases/{version}': {
    id: 'removeRelease',
    summary: 'Remove a release that is not in use',
    scope: 'hosts:write',
    wholeFleet: true,
    params: ReleaseVersion,
    status: 204,
    example: { params: { version: '1.4.0' } },
  },
  'PUT /v1/target-release': {
    id: 'useRelease',
    summary: 'Choose what plans and first installs deploy',
    scope: 'hosts:write',
    wholeFleet: true,
    body: ReleaseVersion,
    reply: ReleaseVersion,
    example: { body: VERSION, reply: VERSION },
  },
} satisfies RouteTable;

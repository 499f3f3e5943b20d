import { test } from 'vitest';
import { useFleet } from '#test/support/fleet';
import { expectTurnToSurviveDeploy } from './story.ts';

const fleet = useFleet({ replicas: 2 });

test('a turn started on one replica streams on the other, whole, across a deploy', () =>
  expectTurnToSurviveDeploy(fleet));

import { test } from 'vitest';
import { useFleet } from '#test/support/fleet';
import { expectTurnToSurviveDeploy } from '#test/support/turn-across-deploy';

const fleet = useFleet({ replicas: 2 });

test('a turn started on one replica streams on the other, whole, across a deploy', () =>
  expectTurnToSurviveDeploy(fleet));

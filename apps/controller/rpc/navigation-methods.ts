import type { Static, TSchema } from 'typebox';
import type { Actor } from '#api/actor';
import { hasCode } from '#api/error';
import { Members } from '#appwire/members';
import { encode, isRawObject, type Parts } from '#appwire/splice';
import { inSlices } from '#appwire/work';
import { ArchivedParams } from '#navigation/archived';
import * as marks from '#navigation/marks';
import type { Navigation } from '#navigation/navigation';
import * as pins from '#navigation/pins';
import { parseRead } from '#navigation/request';
import type { Tx } from '#store/database';
import { answered, type Method, type Methods, parsedParams } from './method.ts';

export function navigationMethods(navigation: Navigation): Methods {
  const marking = <Schema extends TSchema>(
    schema: Schema,
    change: (tx: Tx, actor: Actor, params: Static<Schema>) => Promise<marks.Marked>,
  ): Method => ({
    ...answered(schema, (actor, params) =>
      navigation.mark(actor, (tx) => change(tx, actor, params)),
    ),
    orderKey: () => 'marks',
  });
  return {
    'evener/navigation/read': {
      run: async (call) =>
        call.reply([
          encode(await navigation.read(call.actor, parseRead(parsedParams(call.params)))),
        ]),
    },
    'evener/archived/list': answered(ArchivedParams, (actor, params) =>
      navigation.listArchived(actor, params),
    ),
    'evener/favorite/set': marking(marks.FavoriteParams, marks.setFavorite),
    'evener/archive/set': marking(marks.ArchiveParams, marks.setArchived),
    'evener/session/seen/set': marking(marks.SeenParams, marks.setSeen),
    'evener/session-pin/assign': marking(pins.AssignParams, pins.assignPin),
    'evener/session-pin/unpin': marking(pins.UnpinParams, pins.unpin),
    'evener/pin-section/rename': marking(pins.RenameSectionParams, pins.renameSection),
    'evener/pin-section/delete': marking(pins.DeleteSectionParams, pins.deleteSection),
  };
}

/** A deletion needs only its host, so during a Postgres outage it succeeds without a receipt. */
function unlessStoreIsDown(error: unknown): undefined {
  if (!hasCode(error, 'store_unavailable')) throw error;
  return undefined;
}

/** Puts Drover's receipt in a host's answer to a deletion. */
export function withReceipt(navigation: Navigation, deletion: Method): Method {
  return {
    ...deletion,
    async run(call) {
      const finishReceipt = await navigation.beginReceipt(call.actor).catch(unlessStoreIsDown);
      let answer: Parts = [];
      await deletion.run({ ...call, reply: (result) => (answer = result) });
      const receipt = await finishReceipt?.().catch(unlessStoreIsDown);
      const result = Buffer.concat(answer);
      if (!receipt || !isRawObject(result)) return call.reply(answer);
      call.reply((await inSlices(Members.of(result))).with({ navigation: receipt }).parts());
    },
  };
}

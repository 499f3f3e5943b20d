// Pin sections are the whole fleet's. A token with a selector may change only what it can see.
import { sql } from 'kysely';
import { type Static, Type } from 'typebox';
import type { Actor } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import { recordEvent } from '#events/log';
import type { Tx } from '#store/database';
import { NOW, storable } from '#store/values';
import { refOf, type SessionKey } from './keys.ts';
import { type Marked, sessionOf } from './marks.ts';
import { Id } from './request.ts';
import { findRow, type ListedRow } from './session-pages.ts';
import { visibleSections } from './view-pins.ts';

const MAX_SECTIONS = 200;
const MAX_PINS = 10_000;
const MAX_NAME_LENGTH = 80;

export const UnpinParams = Type.Object({ sessionRef: Id });
export const AssignParams = Type.Object({
  sessionRef: Id,
  sectionId: Type.Optional(Id),
  sectionName: Type.Optional(Type.String()),
});
export const DeleteSectionParams = Type.Object({ sectionId: Id });
export const RenameSectionParams = Type.Object({ sectionId: Id, name: Type.String() });

interface PinSection {
  id: string;
  name: string;
  memberCount: number;
}

function namesOf(given: string): { name: string; folded_name: string } {
  const name = storable(given.trim());
  if (name === '' || Array.from(name).length > MAX_NAME_LENGTH)
    throw invalidRequest(`A section's name has 1 to ${MAX_NAME_LENGTH} characters.`);
  return { name, folded_name: name.toUpperCase().toLowerCase().normalize() };
}

async function requireSection(
  tx: Tx,
  selector: Actor['selector'],
  id: string,
): Promise<PinSection> {
  const found = (await visibleSections(tx, selector)).find((section) => section.id === id);
  if (found) return { id, name: found.name, memberCount: found.count };
  throw new DroverError(
    'section_not_found',
    'There is no such pin section.',
    'Read the pin catalog again.',
  );
}

async function requireOwnSection(tx: Tx, actor: Actor, id: string): Promise<PinSection> {
  const section = await requireSection(tx, actor.selector, id);
  if (section.memberCount === (await requireSection(tx, {}, id)).memberCount) return section;
  const message = `That section also holds sessions which "${actor.name}" cannot see.`;
  throw new DroverError('forbidden', message, 'Use a token for the whole fleet.');
}

async function requireSession(tx: Tx, actor: Actor, ref: string): Promise<ListedRow> {
  const key = await sessionOf(tx, ref);
  const row = key && (await findRow(tx, actor, key));
  if (row?.tier) return row;
  throw invalidRequest(
    `${JSON.stringify(ref.slice(0, 100))} is no top-level session.`,
    'List the sessions again.',
  );
}

function findNamed(tx: Tx, foldedName: string): Promise<{ id: string } | undefined> {
  return tx
    .selectFrom('pin_sections')
    .select('id')
    .where('folded_name', '=', foldedName)
    .executeTakeFirst();
}

async function sectionNamed(tx: Tx, given: string): Promise<string> {
  const names = namesOf(given);
  const found = await findNamed(tx, names.folded_name);
  if (found) return found.id;
  if ((await visibleSections(tx, {})).length >= MAX_SECTIONS)
    throw new DroverError(
      'conflict',
      `There are ${MAX_SECTIONS} pin sections.`,
      'Delete one first.',
    );
  return (
    await tx.insertInto('pin_sections').values(names).returning('id').executeTakeFirstOrThrow()
  ).id;
}

async function setPin(
  tx: Tx,
  actor: Actor,
  { host, id }: SessionKey,
  sectionId: string | null,
): Promise<void> {
  const mark = { pin_section_id: sectionId, touched_at: NOW };
  await tx
    .insertInto('session_marks')
    .values({ host, id, ...mark })
    .onConflict((conflict) => conflict.columns(['host', 'id']).doUpdateSet(mark))
    .execute();
  await recordEvent(tx, actor, {
    type: 'mark.pinned',
    host,
    data: { ref: refOf({ host, id }), sectionId },
  });
}

async function requireRoomForPin(tx: Tx): Promise<void> {
  const { count } = await tx
    .selectFrom('session_marks')
    .select(sql<number>`count(*)`.as('count'))
    .where('pin_section_id', 'is not', null)
    .executeTakeFirstOrThrow();
  if (count >= MAX_PINS)
    throw new DroverError('conflict', `${MAX_PINS} sessions are pinned.`, 'Unpin some first.');
}

export async function assignPin(
  tx: Tx,
  actor: Actor,
  params: Static<typeof AssignParams>,
): Promise<Marked> {
  const { sessionRef, sectionId, sectionName } = params;
  if ((sectionId === undefined) === (sectionName === undefined))
    throw invalidRequest('Give either sectionId or sectionName, and not both.');
  const row = await requireSession(tx, actor, sessionRef);
  const id = sectionId
    ? (await requireSection(tx, actor.selector, sectionId)).id
    : await sectionNamed(tx, sectionName!);
  const { name } = await requireSection(tx, {}, id);
  const members =
    (await visibleSections(tx, actor.selector)).find((each) => each.id === id)?.count ?? 0;
  const changed = row.pin_section_id !== id;
  if (row.pin_section_id === null) await requireRoomForPin(tx);
  if (changed) await setPin(tx, actor, row, id);
  const section = { id, name, memberCount: members + Number(changed) };
  return {
    result: { changed, assignment: { sessionRef, section } },
    sessions: [row],
    pinSections: changed,
  };
}

export async function unpin(
  tx: Tx,
  actor: Actor,
  { sessionRef }: Static<typeof UnpinParams>,
): Promise<Marked> {
  const row = await requireSession(tx, actor, sessionRef);
  const changed = row.pin_section_id !== null;
  if (changed) await setPin(tx, actor, row, null);
  return { result: { changed, assignment: { sessionRef } }, sessions: [row] };
}

export async function renameSection(
  tx: Tx,
  actor: Actor,
  params: Static<typeof RenameSectionParams>,
): Promise<Marked> {
  const names = namesOf(params.name);
  const section = await requireOwnSection(tx, actor, params.sectionId);
  const { id } = section;
  if (((await findNamed(tx, names.folded_name))?.id ?? id) !== id)
    throw new DroverError(
      'conflict',
      'Another pin section has that name.',
      'Choose a different one.',
    );
  const changed = names.name !== section.name;
  if (changed) {
    await tx.updateTable('pin_sections').set(names).where('id', '=', id).execute();
    await recordEvent(tx, actor, {
      type: 'mark.section_renamed',
      data: { sectionId: id, name: names.name },
    });
  }
  return { result: { changed, section: { ...section, name: names.name } }, pinSections: changed };
}

export async function deleteSection(
  tx: Tx,
  actor: Actor,
  params: Static<typeof DeleteSectionParams>,
): Promise<Marked> {
  const { id, name, memberCount } = await requireOwnSection(tx, actor, params.sectionId);
  const sessions = await tx
    .selectFrom('navigation_rows')
    .select(['host', 'id'])
    .where('pin_section_id', '=', id)
    .execute();
  await tx.deleteFrom('pin_sections').where('id', '=', id).execute();
  await recordEvent(tx, actor, { type: 'mark.section_deleted', data: { sectionId: id, name } });
  return { result: { changed: true, memberCount }, sessions, pinSections: true };
}

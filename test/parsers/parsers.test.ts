// The JSON scanner, inventories and terminal text have properties of their own, beside their code.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { InvalidArgumentError } from 'commander';
import fc from 'fast-check';
import { Type } from 'typebox';
import { describe, expect, onTestFinished, test } from 'vitest';
import { reachableOrigin } from '#access/pairing-bytes';
import { formatSelector, parseSelector } from '#api/labels';
import { pageOf } from '#api/pages';
import { splitLines } from '#appwire/lines';
import { formatRef, parseRef } from '#appwire/refs';
import { seconds } from '#cli/commands/options';
import { cookieName, keptCookie, ownCookies } from '#controller/auth/cookie';
import { readArchive } from '#controller/backup/archive';
import { readSettings } from '#controller/settings';
import { formatCursor, parseCursor } from '#events/cursor';
import { parseEndpoint, parseLaunchCheck } from '#host-shell/reports';
import { findSupervisor } from '#host-shell/supervisor';
import { givenHostKey, usableKey } from '#hosts/given-keys';
import { formatAddress, parseListenAddress } from '#hub/host/addresses';
import { decodeCursor, encodeCursor } from '#navigation/cursor';
import { parseRead } from '#navigation/request';
import { Calendar, parseMoment } from '#schedules/calendar';
import { WallClock } from '#schedules/wall-clock';
import { Position } from '#sessions/position';
import { formatHostPort, isSameSshd, parseSshAddress } from '#ssh/address';
import { generateKeyPair, publicKeyOf } from '#ssh/keys';
import { parseCost } from '#usage/cost';
import { damaged, expectReadOrRefused, RUNS } from './damage.ts';

const anyText = fc.string({ unit: 'binary', minLength: 1 });

describe('damaged text is refused, or read as something that can be written and read again', () => {
  test('a selector', () =>
    expectReadOrRefused(damaged('env=prod, group/a=x:1', 'a=b'), (text) => {
      const labels = parseSelector(text);
      expect(parseSelector(formatSelector(labels))).toEqual(labels);
      return labels;
    }));

  test('an SSH address', () =>
    expectReadOrRefused(
      damaged('ci@build:2022', 'ssh://a%40b@[fe80::1%eth0]:22/', '::ffff:10.0.0.1'),
      (text) => {
        const address = parseSshAddress(text);
        if (address)
          expect(isSameSshd(text, formatHostPort(address.host, address.port))).toBe(true);
        return address;
      },
    ));

  test("a hub's listen address", () =>
    expectReadOrRefused(
      damaged('127.0.0.1:9180', '[::1]:0', ':80'),
      (text) => {
        const { host, port } = parseListenAddress(text);
        expect(parseListenAddress(formatAddress(host, port))).toEqual({ host, port });
        return host;
      },
      { isRefusal: (error) => String(error).includes('write HOST:PORT') },
    ));

  test('an origin', () =>
    expectReadOrRefused(damaged('https://a.example.:8443/', 'http://[::ffff:a00:1]'), (text) => {
      const origin = reachableOrigin(text);
      expect(reachableOrigin(origin)).toBe(origin);
      return origin;
    }));

  test('a ref', () =>
    expectReadOrRefused(damaged('build.1:2818fd6d-c7e0'), (text) => {
      const ref = parseRef(text);
      if (ref) expect(formatRef(ref.source, ref.id)).toBe(text);
      return ref;
    }));

  test("an event's cursor", () =>
    expectReadOrRefused(damaged('0', '999999999999999-0a1b2c3d'), (text) => {
      expect(formatCursor(parseCursor(text))).toBe(text);
      return text;
    }));

  test('a position in a turn', () =>
    expectReadOrRefused(damaged('dHVybi0x.120.811c9dc5'), (text) => {
      const written = Position.parse(text).toString();
      expect(Position.parse(written).toString()).toBe(written);
      return written;
    }));

  const clock = new WallClock('America/New_York');
  test('a date and time', () =>
    expectReadOrRefused(
      damaged('2027-03-14 02:30', '9999-12-31T23:59:59.5-01:00', '0000-01-01T00:00+01:00'),
      (text) => {
        const moment = parseMoment(text, clock);
        expect(parseMoment(moment.toISOString(), clock)).toEqual(moment);
        return moment;
      },
    ));

  const { privateKey, publicKey } = generateKeyPair('test');
  test('a host key', () =>
    expectReadOrRefused(damaged(`build ${publicKey}`, `256 SHA256:${'A'.repeat(43)} x`), (text) => {
      const key = givenHostKey({ hostKey: text });
      expect(givenHostKey({ hostKey: key?.fingerprint })?.fingerprint).toBe(key?.fingerprint);
      return key;
    }));

  test('a private key', () =>
    expectReadOrRefused(
      damaged(privateKey),
      (text) => {
        const key = usableKey('privateKey', text);
        expect(publicKeyOf(usableKey('privateKey', key))).toBe(publicKeyOf(key));
        return key;
      },
      { numRuns: RUNS.numRuns / 5 },
    ));
});

describe('damaged input is read or refused', () => {
  test('a cron expression', () =>
    expectReadOrRefused(
      damaged('30 3 * * mon-fri', '*/5 H 1,L 2 *', '0 0 * * 1#5', '@daily'),
      (text) => {
        const now = new Date('2027-03-14T06:59:00Z');
        const next = new Calendar(text, 'UTC', 'seed').after(now);
        expect(next.getTime()).toBeGreaterThan(now.getTime());
        return next;
      },
      { numRuns: RUNS.numRuns / 5 },
    ));

  test('a duration', () =>
    expectReadOrRefused(
      damaged('90s', '999999999d', '0'),
      (text) => {
        expect(seconds(text)).toSatisfy(Number.isSafeInteger);
        return text;
      },
      { isRefusal: (error) => error instanceof InvalidArgumentError },
    ));

  test('a cost', () =>
    expectReadOrRefused(damaged('~$1,000.42', '0.5 EUR'), (text) => {
      const cost = parseCost(text);
      if (cost) expect(`${cost.amount} ${cost.currency}`).toMatch(/^\d\S* [A-Z]{3}$/);
      return cost;
    }));

  const cookie = { name: cookieName('drv_token'), secret: `drc_${'s'.repeat(43)}` };
  test('a cookie', () =>
    expectReadOrRefused(damaged(`a=b; ${keptCookie(cookie, true)}`), (text) => {
      const [held] = ownCookies(text);
      // What was read is sent back in a header.
      if (held) expect(ownCookies(keptCookie(held, true))).toEqual([held]);
      return held;
    }));

  const settings = {
    DROVER_LISTEN: '[::1]:9280',
    DROVER_PUBLIC_URL: 'https://a@drover.example/',
    DROVER_TRUSTED_PROXIES: '10.0.0.0/8, loopback',
    DROVER_WEBHOOK_ALLOW: 'fd00::/8 private',
    DROVER_LEASE_MS: '10000',
    DROVER_INDEX_MESSAGES: 'false',
  };
  test.each(Object.entries(settings))('%s', (name, sample) =>
    expectReadOrRefused(damaged(sample), (text) => {
      const read = readSettings({ [name]: text });
      // The server goes on to parse this one.
      if (read.publicUrl) expect(URL.canParse(read.publicUrl), text).toBe(true);
      return read;
    }),
  );

  test('a navigation request', () => {
    const whole = { resource: 'section', section: 'live', representationVersion: 3, limit: 5 };
    const value = fc.oneof(fc.constantFrom(1, { toString: 1 }), fc.jsonValue({ maxDepth: 1 }));
    const edits = fc.dictionary(fc.constantFrom(...Object.keys(whole), 'base'), value, {
      maxKeys: 1,
    });
    return expectReadOrRefused(edits, (edit) => parseRead({ ...whole, ...edit }));
  });

  test("a hub's reports", async () => {
    const check = 'warning\n{"protocol":"v7","version":"1","launch_flags":["a"]}';
    await expectReadOrRefused(damaged(check), parseLaunchCheck);
    const endpoint = '{"state":"running","running":{"pid":7,"boot_id":"b"}}';
    await expectReadOrRefused(damaged(endpoint), parseEndpoint);
  });

  const hub = { pid: 7, paths: ['/evener'], configPath: undefined, users: ['ci'] };
  test.each([
    ['user', 'Id=hub.service\nMainPID=7\nExecStart=/evener hub --config /a\nKillMode=mixed'],
    ['launchd', 'gui/501/hub = {\n\targuments = {\n\t\t/evener\n\t\thub\n\t}\n\tpid = 7\n}'],
  ])("a %s service's description", (kind, sample) =>
    expectReadOrRefused(
      damaged(sample),
      (text) => findSupervisor({ [`service_1_${kind}`]: text }, hub).supervisor,
    ),
  );

  // A pattern that backtracks would outlast the test's timeout on these.
  test('service descriptions that repeat one phrase for megabytes', () => {
    const found = {
      service_1_launchd: '\targuments = {\n'.repeat(500_000),
      service_2_user: `MainPID=8\nExecStart=${' -config '.repeat(500_000)}/evener/hub.toml`,
    };
    expect(findSupervisor(found, hub)).toEqual({});
    const denied_user = `${'Failed to connect to bus'.repeat(500_000)} denied`;
    expect(findSupervisor({ denied_user }, hub)).toHaveProperty('conflict');
  });

  test('a backup', async () => {
    const dir = await mkdtemp(join(tmpdir(), 'drover-test-'));
    onTestFinished(() => rm(dir, { recursive: true }));
    const header = { droverBackup: 1, version: '1', takenAt: '2027-01-01T00:00:00Z' };
    const lines = [
      { ...header, installation: 'i', migrations: [], secretKeyIds: [] },
      { table: 'hosts', columns: ['name'], rows: [['a']] },
      { totalRows: 1, sequences: {} },
    ].map((line) => `${JSON.stringify(line)}\n`);
    const texts = fc.oneof(
      damaged(lines.join('')),
      fc.constant('{"droverBackup":{"toString":1}}\n'),
    );
    await expectReadOrRefused(
      fc.tuple(texts, fc.constantFrom(Infinity, Infinity, -1, 20)),
      async ([text, end]) => {
        await writeFile(join(dir, 'backup'), gzipSync(text).subarray(0, end));
        return readArchive({ path: join(dir, 'backup') });
      },
      { numRuns: RUNS.numRuns / 5 },
    );
  });
});

describe('round trips', () => {
  test('following the cursors of a list gives each item once', () => {
    const keys = fc.uniqueArray(anyText, { maxLength: 8 });
    const property = fc.property(keys, fc.integer({ min: 1, max: 4 }), (all, limit) => {
      const seen: string[] = [];
      let cursor: string | undefined;
      do {
        const page = pageOf(all, (key) => key, { cursor, limit });
        seen.push(...page.items);
        cursor = page.nextCursor;
      } while (cursor && seen.length <= all.length);
      expect(seen).toEqual(all.toSorted());
    });
    fc.assert(property, RUNS);
  });

  test('a navigation cursor gives back its place, and a damaged one a place or a refusal', () => {
    const Place = Type.Tuple([Type.Integer(), Type.String()]);
    const places = fc.tuple(fc.maxSafeInteger(), fc.string({ unit: 'grapheme' }));
    const property = fc.property(places, (place) => {
      expect(decodeCursor(Place, encodeCursor(place))).toEqual(place);
    });
    fc.assert(property, RUNS);
    return expectReadOrRefused(damaged(encodeCursor([1, 'a'])), (text) =>
      decodeCursor(Place, text),
    );
  });

  test('lines come out whole, wherever their bytes are cut', () => {
    const lines = fc.array(anyText.filter((line) => !line.includes('\n')));
    const property = fc.property(lines, fc.integer({ min: 1, max: 9 }), (given, step) => {
      const bytes = Buffer.from(given.map((line) => `${line}\n`).join(''));
      const seen: string[] = [];
      const feed = splitLines((line) => seen.push(line));
      for (let at = 0; at < bytes.length; at += step) feed(bytes.subarray(at, at + step));
      expect(seen).toEqual(given);
    });
    fc.assert(property, RUNS);
  });
});

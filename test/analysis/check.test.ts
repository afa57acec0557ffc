import { definePlugin, GB } from 'allot';
import limits from 'allot/plugins/limits';
import requests from 'allot/plugins/requests';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import tower from 'allot/plugins/tower';
import { describe, expect, test } from 'vitest';
import { checkPolicy } from '../../src/analysis/check/check.ts';
import { nodes, plugin } from '../support/hosts.ts';

const CAPS = limits({ cpus: 8, memory: '64 GB', disk: '1 TB', time: '48h' });
const sizing = (beforeSubmit) => plugin('mine', { beforeSubmit });

async function check(plugins, { cluster, ...wanted } = {}) {
  const warnings = [];
  const result = await checkPolicy(
    { plugins, cluster },
    { labels: [], names: [], ...wanted },
    (message) => warnings.push(message),
  );
  return {
    ...result,
    warnings,
    found: result.findings.map(({ kind, field }) => [kind, field].join(' ').trim()),
  };
}

test('it finds nothing in retry, scale and limits', async () => {
  expect((await check([retry(), scale(), CAPS])).findings).toEqual([]);
});

test("it reports tower's memory, which doubles three times, and not its cpus, which stop at 8", async () => {
  const { findings } = await check([tower()]);
  const uncapped = findings.filter(({ kind }) => kind === 'uncapped');
  expect(uncapped.map(({ field }) => field)).toEqual(Array(5).fill('memory'));
  expect(uncapped.map(({ attempts }) => attempts.at(-1).errorAction)).toEqual(
    Array(5).fill('IGNORE'),
  );
});

describe('only growth that can happen is uncapped', () => {
  const retrying = (most) =>
    plugin('retrying', {
      onFailure: ({ attempt }) => ({ action: attempt.number <= most ? 'retry' : 'finish' }),
    });
  const disk = (of) => sizing((attempt) => ({ resources: { disk: of(attempt) } }));
  const byNumber = (cap) => disk(({ number }) => Math.min(number * 0.5 * GB, cap));
  const byFailure = (cap) =>
    disk(({ failures }) => Math.min((failures.at(-1)?.resources.disk ?? 0) + 0.5 * GB, cap));
  const uncapped = async (...plugins) =>
    (await check(plugins, { tasks: [{ name: 'a' }] })).found.includes('uncapped disk');

  test('a budget ends a steady growth', async () => {
    expect(await uncapped(byNumber(Infinity), retrying(9))).toBe(false);
  });

  test.each([byNumber, byFailure])(
    'a cap that lies past attempt 1,000 is found: %#',
    async (growing) => {
      expect(await uncapped(growing(4096 * GB), retrying(Infinity))).toBe(false);
      expect(await uncapped(growing(Infinity), retrying(Infinity))).toBe(true);
    },
  );
});

describe('each kind of finding has a faulty policy and a sound one', () => {
  const gpuTask = {
    tasks: [{ name: 'train', resources: { accelerator: { count: 1, memory: 16 * GB } } }],
  };
  const onlyOn = (cause, action = 'retry') =>
    plugin('mine', {
      onFailure: ({ failure }) => ({ action: failure.cause === cause ? action : 'finish' }),
    });
  const small = { cluster: nodes(1, 4, '8 GB') };
  const aligning = { tasks: [{ name: 'align', labels: ['big'] }] };
  let calls = 0;

  test.each(
    [
      [
        ['uncapped time', 'uncapped memory', 'uncapped disk'],
        [retry(), scale()],
        [retry(), scale(), CAPS],
      ],
      [
        ['uncapped cpus'],
        [sizing(({ number }) => ({ resources: { cpus: number } }))],
        [sizing(({ number }) => ({ resources: { cpus: Math.min(number, 256) } }))],
      ],
      [
        ['uncapped acceleratorMemory'],
        [retry(), scale(), CAPS],
        [retry(), scale({ acceleratorMemory: { max: '80 GB' } }), CAPS],
        gpuTask,
      ],
      [['endless'], [onlyOn('preempted')], [retry({ retries: { preempted: 200 } })]],
      [
        ['endless', 'uncapped memory'],
        [onlyOn('out-of-memory'), scale({ time: false, disk: false })],
        [retry(), scale(), CAPS],
      ],
      [['futile memory', 'futile time'], [retry({ onlyIfMore: false })], [retry()]],
      [['misfit'], [requests({ memory: '64 GB' })], [requests({ memory: '8 GB' })], small],
      [
        ['misfit'],
        [],
        [limits({ cpus: 4 })],
        { ...small, tasks: [{ name: 'wide', resources: { cpus: 5 } }] },
      ],
      [
        ['unmatched'],
        [requests({ withName: { algin: { cpus: 2 } } })],
        [requests({ withLabel: { 'b.g': { cpus: 2 } } })],
        aligning,
      ],
      [
        ['unstable'],
        [sizing(() => ({ priority: calls++ }))],
        [sizing(async ({ number }) => ({ priority: number }))],
      ],
      [
        ['plugin-failed'],
        [sizing(({ failures }) => ({ priority: failures[0].exitCode }))],
        [sizing(({ failures }) => ({ priority: failures[0]?.exitCode }))],
      ],
    ].map(([kinds, faulty, sound, wanted = {}]) => ({ kinds, faulty, sound, wanted })),
  )('$kinds', async ({ kinds, faulty, sound, wanted }) => {
    const { found, findings } = await check(faulty, wanted);
    expect(found).toEqual(kinds);
    expect(findings.map(({ attempts }) => attempts.length > 0)).toEqual(
      kinds.map((kind) => kind !== 'unmatched'),
    );
    expect((await check(sound, wanted)).findings).toEqual([]);
  });
});

test('labels and names come from the policy, and a pattern that gives none is warned of', async () => {
  const plugins = [
    requests({ withLabel: { '!gpu': {} }, withName: { '.*:(STAR|BWA)_ALIGN': {}, 'S\\d+': {} } }),
  ];
  expect(await check(plugins, { labels: ['mine'] })).toMatchObject({
    probed: [
      'a task with no label',
      'label gpu',
      'task x:STAR_ALIGN',
      'task x:BWA_ALIGN',
      'label mine',
    ],
    warnings: ['nothing is probed for withName "S\\d+". Give --label, --name or a jobspec.'],
  });
});

describe("a plugin's own check", () => {
  const checking = (own) =>
    definePlugin({ name: 'mine', labels: () => ['big'], check: own, setup: () => ({}) })();

  test('gets the probed tasks, and each finding is reported once', async () => {
    const finding = { kind: 'unlabelled', subject: 'task', message: 'Label it.' };
    const own = async (_, tasks) => tasks.filter(({ labels }) => !labels).map(() => finding);
    expect((await check([checking(own)])).findings).toEqual([
      { ...finding, plugin: 'mine', attempts: [] },
    ]);
  });

  test.each([
    [() => JSON.parse('{'), /^plugin "mine" in check: .*JSON/],
    [() => [{ kind: 'a', subject: 'b' }], /^plugin "mine" in check: result\[0\]\.message/],
  ])('is itself a finding if it fails: %s', async (own, message) => {
    expect((await check([checking(own)])).findings).toMatchObject([
      { kind: 'plugin-failed', message: expect.stringMatching(message) },
    ]);
  });
});

test('it does not wait out a deferral, but finds a beforeAcquire that is broken', async () => {
  const found = async (answer) =>
    (await check([plugin('gate', { beforeAcquire: () => answer })])).found;
  expect([await found({ defer: '30s' }), await found({ defer: 'soon' })]).toEqual([
    [],
    ['plugin-failed'],
  ]);
});

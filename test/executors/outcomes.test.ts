import { createHost } from 'allot';
import { defineExecutor } from 'allot/node';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { executeAndReport } from '../../src/bullmq/execute.ts';
import { projectWith } from '../support/runs.ts';

const FAILURES = [
  new Error('boom'),
  { exitCode: null },
  { exitCode: null, signal: null },
  { exitCode: undefined, message: 'job FAILED' },
];
const NO_OUTCOMES = [1, false, [], { code: 1 }, { exitCode: NaN }, new Response(), new Map()];

const WAYS = {
  'host.run': async (given) => (await (await createHost()).run({ name: 't' }, () => given)).status,
  async 'host.report'(given) {
    const host = await createHost();
    const verdict = await host
      .report(await host.prepare({ name: 't' }), given)
      .catch(({ code }) => ({ action: code }));
    return verdict.action === 'done' ? 'completed' : 'failed';
  },
  async BullMQ(given) {
    const host = await createHost();
    const lease = await host.acquire(await host.prepare({ name: 't' }));
    const { verdict } = await executeAndReport(host, () => given, lease);
    return verdict.action === 'done' ? 'completed' : 'failed';
  },
  async 'an executor'(given) {
    const setup = () => ({ start: async () => given, adopt: async () => undefined });
    const executor = defineExecutor({ name: 'x', setup })();
    const project = projectWith({ 'j.yaml': { tasks: [{ command: 'x' }] } });
    return (await project.resume({ executor })).status;
  },
};

test.each(Object.entries(WAYS))('through %s, only a success completes', async (_, statusOf) => {
  for (const given of [...FAILURES, ...NO_OUTCOMES])
    expect([given, await statusOf(given)]).toEqual([given, 'failed']);
  for (const given of [{}, { exitCode: 0, signal: null }])
    expect(await statusOf(given)).toBe('completed');
});

test('an executor must give an outcome, though a function of host.run need not', async () => {
  for (const nothing of [undefined, null])
    expect([await WAYS['an executor'](nothing), await WAYS['host.run'](nothing)]).toEqual([
      'failed',
      'completed',
    ]);
});

test('such a failure keeps its words, and can be simulated', async () => {
  const host = await createHost();
  const said = async (given) => (await host.run({ name: 't' }, () => given)).attempts[0].message;
  expect(await Promise.all(FAILURES.map(said))).toEqual([
    'boom',
    'it ended with no exit code.',
    'it ended with no exit code.',
    'job FAILED',
  ]);
  expect((await simulate({ name: 't', outcomes: [{ exitCode: null }] })).status).toBe('failed');
});

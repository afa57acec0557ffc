import { GB } from 'allot';
import { expect, test } from 'vitest';
import { FORMATS } from '../../src/analysis/advise/formats.ts';
import { savingLines, savingOf } from '../../src/analysis/saving.ts';
import { readTrace } from '../../src/history/readers/read.ts';
import { pageOf } from '../../src/report/page.ts';
import { subjectOf } from '../../src/report/subject.ts';
import { attemptOf } from '../support/engine-records.ts';
import { HOUR } from '../support/hosts.ts';

const OOM = { status: 'FAILED', exit: 137, cause: 'out-of-memory', errorAction: 'RETRY' };
const traceOf = (records) => readTrace(records.map((one) => `${JSON.stringify(one)}\n`));

test.each([
  ['a completed attempt', { memory: 4 * GB }, 4, 16],
  ['a failure with less', { memory: 4 * GB, ...OOM }, 4, 0],
  ['a failure with more cpus in the same memory', { cpus: 8, ...OOM }, 16, 0],
  ["a failure with the pipeline's request", OOM, 16, 16],
  ['an attempt that a plugin stopped', { ...OOM, stopped: true }, 16, 0],
  ['a cancelled attempt', { memory: 4 * GB, status: 'ABORTED', cause: 'cancelled' }, 4, 16],
  ['a raised attempt', { memory: 20 * GB }, 20, 16],
  ['a record with no `declared`', { memory: 4 * GB, declared: undefined }, 4, 16],
])('%s is charged to the policy, and to the pipeline if it would have been made', (...given) => {
  const [, fields, reserved, requested] = given;
  expect(savingOf([attemptOf(fields)]).memory).toEqual({
    reserved,
    requested,
    saved: requested - reserved,
  });
});

test('a saving has its cost, and says what it leaves out and assumes', () => {
  const refused = { status: 'FAILED', start: undefined, realtime: undefined };
  const records = [{ cpus: 1, memory: 4 * GB }, { declared: { cpus: 4 } }, refused].map(attemptOf);
  expect(savingLines(savingOf(records, { cpu: 1, memory: 0.5 }))).toEqual([
    'Memory: reserved 4 GB-hours, where the pipeline asks for 16 (75% less).',
    'Memory leaves out 1 attempt with no request.',
    'Cpus: reserved 5 cpu-hours, where the pipeline asks for 8 (38% less).',
    'That assumes that fewer cpus did not slow the 1 attempt that had them.',
    'Cost: 7 in place of 16 (56% less), at 1 a cpu-hour and 0.5 a GB-hour.',
  ]);
});

test('the report shows the saving where a policy changed a size', async () => {
  const pageFor = async (fields) => {
    const trace = await traceOf([attemptOf(fields)]);
    return pageOf(await subjectOf({ trace, warnings: [] }, ['run.jsonl']));
  };
  expect(await pageFor({ memory: 4 * GB })).toContain('asks for 16 (75% less)');
  expect(await pageFor({})).not.toContain('What the policy saved');
});

test.each([
  ['nextflow', {}],
  ['snakemake', {}],
  ['slurm', {}],
  ['nextflow', { declared: undefined }],
])('%s advice on a run under a policy is that on the same run without it', async (format, old) => {
  const lowered = { memory: 3 * GB, time: 2 * HOUR, ...old };
  const plain = [{}, {}, { peakRss: 3.5 * GB }].map(attemptOf);
  const under = [
    lowered,
    lowered,
    { ...lowered, ...OOM, taskId: 'big' },
    { ...lowered, taskId: 'big', attempt: 2, memory: 6 * GB, peakRss: 3.5 * GB },
  ].map(attemptOf);
  const adviceOn = async (records) => {
    const { processes, expected } = await FORMATS[format].advise(await traceOf(records));
    return { processes, saving: expected.saving };
  };
  const advice = await adviceOn(under);
  expect(advice.processes[0].before).toEqual({ cpus: 4, memory: 16 * GB, time: 8 * HOUR });
  expect(advice).toEqual(await adviceOn(plain));
});

test('cpus that a policy cut, and that were all busy, are no evidence for advice', async () => {
  const trace = await traceOf([attemptOf({ cpus: 2, pcpu: 198 })]);
  const [advice] = (await FORMATS.nextflow.advise(trace)).processes;
  expect([advice.before.cpus, advice.cpus]).toEqual([4, undefined]);
});

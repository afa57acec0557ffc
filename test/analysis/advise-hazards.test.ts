// Advice cannot watch a run, so it holds back where a config shows that a size or a retry changes more.
import { GB } from 'allot';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { replayedAdvice } from '../../src/analysis/advise/replayed.ts';
import { snakemakeProfile } from '../../src/analysis/advise/snakemake.ts';
import { workflowProfileIn } from '../../src/analysis/advise/workflow-profile.ts';
import { nextflowWith } from '../support/advice.ts';
import { folderWith } from '../support/cli.ts';
import { HOUR } from '../support/hosts.ts';
import { times, traceOf } from '../support/traces.ts';

const ALL = ['cpus', 'memory', 'time'];
const rows = times(40, { process: 'align', cpus: 8, memory: 64 * GB, time: 24 * HOUR });
const adviceUnder = async (options) =>
  (await replayedAdvice(await traceOf(rows), options)).processes;
const heldIn = (advice) => ALL.filter((field) => !advice[field]);

test.each([
  ['ext.args = { "-t ${task.cpus} -Xmx${task.memory.toMega()}m" }', [], /memory: /],
  ['clusterOptions = { "--mem=${task.memory.toMega()}M" }', [], /memory: /],
  ["clusterOptions = '--mem=64G -t 1-0'", ['memory', 'time'], /clusterOptions states it/],
  ["queue = { task.memory > 32.GB ? 'q2' : 'q1' }", ['memory'], /queue would change/],
  ["ext.args = { task.memory < 8.GB ? '--low-memory' : '' }", ['memory'], /ext.args would change/],
  ['ext.k = { task.memory < 8.GB ? 21 : 31 }', ['memory'], /ext.k would change/],
  ['ext.args = { "-Xmx${task.memory}" }', ['memory'], /ext.args would change/],
  ['ext.args2 = { "-@ ${task.cpus - 1}" }', ['cpus'], /ext.args2 would change/],
  ["ext.args = { task.attempt > 1 ? '--rough' : '' }", ALL, /changes with the attempt/],
  ["withName: align { ext = [args: { task.exitStatus == 137 ? '--rough' : '' }] }", ALL, /attempt/],
])('under %s, it holds back %j', async (setting, held, why) => {
  const [advice] = await adviceUnder({ pipeline: nextflowWith(`process {\n${setting}\n}`) });
  expect(heldIn(advice)).toEqual(held);
  expect(advice.evidence.join()).toMatch(why);
});

const profileOf = (text) =>
  workflowProfileIn(folderWith({ 'workflow/profiles/default/config.v8+.yaml': text }).dir);

test.each([
  [`default-resources: { slurm_extra: "'--mem=64G'" }`, ['memory']],
  [`set-resources: ["align:mode='rough' if attempt > 1 else 'exact'"]`, ALL],
  [`set-resources: { align: { slurm_partition: "'big' if threads > 4 else 'small'" } }`, ['cpus']],
  ['set-resources: { align: { mem_mb: attempt * 64000 } }', []],
])("under a workflow's profile with %s, it holds back %j", async (text, held) => {
  const [advice] = await adviceUnder({ workflowProfile: profileOf(text) });
  expect(heldIn(advice)).toEqual(held);
});

test("advice keeps all else of a workflow's own profile, which would replace it", async () => {
  const own = profileOf(
    'use-conda: true\nrestart-times: 9\nset-threads: [other=2]\nset-resources: { align: { mem: 64 GB, qos: long }, "no": { mem_mb: 700 } }',
  );
  const text = snakemakeProfile(await adviceUnder({ workflowProfile: own }), own);
  expect(text).toContain('snakemake --workflow-profile FOLDER');
  const merged = parse(text, { version: '1.1' });
  expect(merged).toMatchObject({ 'use-conda': true, retries: 9, 'set-threads': { other: 2 } });
  expect(merged['set-resources']).toEqual({
    align: { qos: 'long', mem_mb: expect.stringContaining('[1280, '), runtime: expect.any(String) },
    no: { mem_mb: 700 },
  });
});

test('a profile may be a file, and may repeat a key, as in Snakemake', () => {
  const { dir } = folderWith({ 'profiles/default': 'retries: 1\nretries: 2' });
  expect(workflowProfileIn(dir).retries).toBe(2);
});

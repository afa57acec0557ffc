import { join } from 'node:path';
import { createHost, GB } from 'allot';
import learn, { toolTableOf } from 'allot/plugins/learn';
import limits from 'allot/plugins/limits';
import { simulate } from 'allot/testing';
import { describe, expect, test } from 'vitest';
import { figuresOn } from '../../bench/sizing/new-data.js';
import { folderWith } from '../support/cli.ts';
import { HOUR } from '../support/hosts.ts';
import { times, traceOf } from '../support/traces.ts';

const TASK = { name: 'align', resources: { cpus: 4, memory: '64 GB' } };
const historyOf = async (rows) =>
  (await traceOf(rows.map((row) => ({ cpus: 4, memory: 64 * GB, '%cpu': 380, ...row })))).records;
const sizes = ({ attempts }) => attempts.map(({ memory }) => memory / GB);

async function sized(task, rows = [], options = {}) {
  const host = await createHost({
    plugins: [learn(options)],
    history: rows.length > 0 ? await historyOf(rows) : [],
  });
  const { resources, reasons, annotations } = await host.size({ ...TASK, ...task });
  const why = (field) => reasons.find((one) => one.field === field)?.reason;
  const { cpus, memory } = resources;
  return { gb: memory / GB, cpus, why: why('memory') ?? annotations?.learn, whyCpus: why('cpus') };
}

/** Runs tasks one after another, each with the GB that it needs. */
async function inTurn(needs, options = {}, { history = [], task = {} } = {}) {
  const tasks = needs.map((gb, i) => ({
    ...TASK,
    ...task,
    needs: { memory: gb * GB, time: '1h' },
    at: i * 10 * HOUR,
  }));
  return (await simulate(tasks, { plugins: [learn(options)], history })).map(sizes);
}

describe('the table of tools', () => {
  const tools = { align: { peak: '4 GB', busy: 1 } };

  test('sizes the first task of a public tool, under any of its names, unless it is turned off', async () => {
    for (const name of ['TRIMGALORE', 'NFCORE_RNASEQ:RNASEQ:TRIMGALORE', 'samtools_sort_by_name']) {
      const { gb, why } = await sized({ name });
      expect(gb).toBeLessThan(16);
      expect(why).toMatch(/^(TRIMGALORE|SAMTOOLS_SORT) has used up to .* in other runs$/);
      expect((await sized({ name }, [], { publicTools: false })).gb).toBe(64);
    }
  });

  test('leaves more room where one set of samples knows the tool', async () => {
    const several = { align: { peak: '10 GB', sets: 3 } };
    expect((await sized({}, [], { tools: { align: { peak: '10 GB' } } })).gb).toBe(17);
    expect((await sized({}, [], { tools: several })).gb).toBe(14);
  });

  test('raises nothing, sets no limit where there is none, and risks no failure for a small cut', async () => {
    expect((await sized({ resources: { memory: '2 GB' } }, [], { tools })).gb).toBe(2);
    expect((await sized({ resources: {} }, [], { tools })).gb).toBeNaN();
    expect(await sized({ resources: { cpus: 32, memory: '12 GB' } }, [], { tools })).toMatchObject({
      gb: 12,
      why: expect.stringContaining('would save little'),
    });
  });

  test('is dropped at the first failure, whose retry gets all that it declares', async () => {
    const tasks = [0, 1.5 * HOUR].map((at) => ({
      ...TASK,
      at,
      needs: { memory: '40 GB', time: '1h' },
    }));
    const results = await simulate(tasks, { plugins: [learn({ tools })] });
    expect(results.map(sizes)).toEqual([[8, 64], [64]]);
  });

  test('is made from histories, without toy runs, and holds only for inputs like theirs', async () => {
    const sets = await Promise.all([
      historyOf([{ input_size: GB }]),
      historyOf(['toy', 'align'].map((process) => ({ process, realtime: 5000 }))),
      historyOf([{ process: 'WF:GATK4_ALIGN', peak_rss: 3 * GB, '%cpu': 120 }]),
    ]);
    const table = toolTableOf(sets);
    expect(table).toEqual({ ALIGN: { peak: 3 * GB, busy: 3.8, sets: 2, inputSize: GB } });
    expect((await sized({ inputSize: GB }, [], { tools: table })).gb).toBeLessThan(8);
    expect((await sized({ inputSize: 5 * GB }, [], { tools: table })).gb).toBe(64);
  });

  test('comes from a file, and a bad one is refused by name', async () => {
    const files = { 'tools.json': `\uFEFF${JSON.stringify(tools)}`, 'bad.json': '{ "A": {} }' };
    const { dir } = folderWith(files);
    expect((await sized({}, [], { tools: join(dir, 'tools.json') })).gb).toBe(8);
    expect(() => learn({ tools: join(dir, 'none.json') })).toThrow(/cannot read .*none\.json/);
    expect(() => learn({ tools: join(dir, 'bad.json') })).toThrow('tools.A.peak');
  });

  test("has the history's own tools, for a process that has been renamed", async () => {
    const rows = times(5, { process: 'OLD:ALIGN', peak_rss: 4 * GB });
    expect((await sized({ name: 'NEW:ALIGN' }, rows)).gb).toBe(8);
  });
});

describe('a hint', () => {
  const tools = { align: { peak: '4 GB' } };
  const toy = times(9, { realtime: 20_000 });
  const other = times(9, { variant: 'v1' });

  test.each([
    ['a toy run', toy, /brief tasks/],
    ['another variant', other, /another variant/],
  ])('from %s lowers nothing, and raises a guess', async (_, rows, why) => {
    const task = { variant: 'v2' };
    expect(await sized(task, rows)).toMatchObject({ gb: 64, why: expect.stringMatching(why) });
    const large = rows.map((row) => ({ ...row, peak_rss: 10 * GB }));
    expect((await sized(task, large, { tools })).gb).toBe(17);
  });

  test.each([
    ['of the same variant', { variant: 'v1' }, [...other, { variant: 'v2', peak_rss: 50 * GB }]],
    ['that states no variant', { variant: 'v1' }, times(9)],
    ['for a task that states none', {}, other],
    [
      'of brief tasks with like inputs',
      { inputSize: GB },
      toy.map((row) => ({ ...row, input_size: GB })),
    ],
  ])('is not what a history %s is', async (_, task, rows) => {
    expect((await sized(task, rows)).gb).toBeLessThan(4);
  });

  test("leaves no trace of a toy run's failures", async () => {
    const failed = { status: 'FAILED', exit: 137, realtime: 20_000 };
    const [{ taskId: id }] = await historyOf([failed, ...toy]);
    expect((await sized({ id }, [failed, ...toy], { tools })).gb).toBe(8);
  });

  test('does not stop learning where every task has a variant of its own', async () => {
    const tasks = times(20).map((_, i) => ({
      ...TASK,
      variant: `v${i}`,
      needs: { memory: GB },
      at: i * HOUR,
    }));
    expect(sizes((await simulate(tasks, { plugins: [learn()] })).at(-1))[0]).toBeLessThan(4);
  });
});

describe('beyond what it has seen', () => {
  const batch = (count, least, most, more = () => ({})) =>
    times(count).map((_, i) => {
      const gb = least + ((most - least) * ((i * 7) % count)) / count;
      const [input_size, peak_rss] = [gb, 2 + 3 * gb].map((one) => Math.round(one * GB));
      return { cpus: 4, memory: 64 * GB, submit: i, input_size, peak_rss, ...more(gb) };
    });

  test.each([6, 24, 96])(
    'after %d small inputs, a far larger one keeps its request',
    async (count) => {
      expect(await sized({ inputSize: 10 * GB }, batch(count, 1, 3))).toMatchObject({
        gb: 64,
        why: expect.stringMatching(/its input is 3\.\d times the largest seen/),
      });
    },
  );

  test('a vast excess is given as a whole number', async () => {
    const { why } = await sized({ inputSize: 9000 * GB }, batch(6, 1, 3));
    expect(why).toMatch(/its input is 3,\d{3} times the largest seen/);
  });

  test('a far larger input gets no time limit and no forecast from the small ones', async () => {
    const history = await historyOf(batch(24, 1, 3));
    const host = await createHost({ plugins: [learn({ time: true })], history });
    expect((await host.size({ ...TASK, inputSize: 10 * GB })).reasons).toEqual([]);
    expect((await host.size({ ...TASK, inputSize: 2 * GB })).reasons).toHaveLength(3);
  });

  test('a somewhat larger input follows the trend, with room', async () => {
    const { gb } = await sized({ inputSize: 4.5 * GB }, batch(24, 1, 3));
    expect(gb).toBeGreaterThan(1.2 * 15.5);
    expect(gb).toBeLessThan(40);
  });

  test('a larger batch has no failure, and still saves', async () => {
    const [large, small] = [await traceOf(batch(200, 9, 11)), await traceOf(batch(96, 1, 3))];
    const [{ failures, cost }] = await figuresOn(large, small, {});
    expect([failures, cost < 0.95]).toEqual([0, true]);
  });

  test("it keeps the shape of a pipeline's own requests", async () => {
    const rows = batch(24, 1, 8, (gb) => ({ input_size: '-', memory: Math.round(12 * gb) * GB }));
    const at = async (gb) => (await sized({ resources: { memory: 12 * gb * GB } }, rows)).gb;
    for (const gb of [1, 3, 7]) {
      expect(await at(gb)).toBeGreaterThan(2 + 3 * gb);
      expect(await at(gb)).toBeLessThan(1.6 * (2 + 3 * gb));
    }
    expect(await at(80)).toBe(960);
  });

  test('a request that its user has lowered is not lowered again in proportion', async () => {
    const rows = times(9, { peak_rss: 10 * GB });
    expect((await sized({ resources: { memory: '16 GB' } }, rows)).gb).toBeGreaterThan(10);
  });

  test("a site's cap does not make each request look larger than any seen", async () => {
    const tasks = times(6).map((_, i) => ({ ...TASK, needs: { memory: GB }, at: i * HOUR }));
    const results = await simulate(tasks, { plugins: [learn(), limits({ memory: '16 GB' })] });
    expect(sizes(results.at(-1))[0]).toBeLessThan(4);
  });
});

describe('after a failure', () => {
  test('new samples that need far more than the history fail once', async () => {
    const all = await inTurn(times(30, 30), {}, { history: await historyOf(times(100)) });
    expect(all[0].at(-1)).toBe(64);
    expect(all.slice(1).map(({ length }) => length)).toEqual(times(29, 1));
    expect(all.at(-1)[0]).toBeLessThan(45);
  });

  test('a retry at least doubles, where tasks of this run have completed', async () => {
    const [first, second] = (await inTurn([...times(9, 4), 7])).at(-1);
    expect([first < 7, second >= 2 * first, second < 64]).toEqual([true, true, true]);
  });

  test('it stands back where cuts have cost more than they saved, until they would have paid', async () => {
    const task = { resources: { cpus: 16, memory: '64 GB' } };
    const all = await inTurn(times(20, 30), { tools: { align: { peak: '4 GB' } } }, { task });
    expect(all.slice(0, 4)).toEqual([[8, 64], [64], [64], [64]]);
    expect(all.at(-1)[0]).toBeLessThan(45);
  });

  test('a tool that exits 1 when it has too little is not lost', async () => {
    const host = await createHost({ plugins: [learn()], history: await historyOf(times(12)) });
    const result = await host.run(TASK, ({ resources }) => ({
      exitCode: resources.memory < 32 * GB ? 1 : 0,
    }));
    expect([result.status, sizes(result).at(-1)]).toEqual(['completed', 64]);
  });
});

test('a peak above a request that held does not raise it, and a failure at it does', async () => {
  const task = { resources: { memory: '2 GB' } };
  expect((await sized(task, times(9, { memory: 2 * GB, peak_rss: 5 * GB }))).gb).toBe(2);
  const failed = { status: 'FAILED', exit: 137, attempt: 1, memory: 2 * GB };
  const retried = { attempt: 2, memory: 4 * GB, peak_rss: 3 * GB };
  const rows = times(5).flatMap((_, tag) => [failed, retried].map((row) => ({ ...row, tag })));
  expect((await sized(task, rows)).gb).toBeGreaterThan(3);
});

describe('cpus', () => {
  const serial = times(9, { '%cpu': 98 });
  const unread = { readsCpus: false };

  test.each([
    ['a serial tool whose script does not read them', unread, serial, {}, 1],
    ['one whose records say so', {}, serial.map((row) => ({ ...row, ...unread })), {}, 1],
    ['one that reads them', { readsCpus: true }, serial, {}, 4],
    ['one of which that is unknown', {}, serial, {}, 4],
    ['any serial tool, if asked', { readsCpus: true }, serial, { cpus: 'serial' }, 1],
    ['none, if asked', unread, serial, { cpus: false }, 4],
    ['a tool that was parallel once', unread, [...serial, { '%cpu': 260 }], {}, 4],
    ['one that had a single cpu', unread, times(9, { cpus: 1, '%cpu': 98 }), {}, 4],
    ['one with a load of zero', unread, times(9, { '%cpu': 0 }), { cpus: true }, 4],
    [
      'one that ran briefly',
      unread,
      times(9, { '%cpu': 98, realtime: 90_000, input_size: 9 }),
      {},
      4,
    ],
    ['a public tool on its first run', { ...unread, name: 'QUALIMAP_RNASEQ' }, [], {}, 1],
  ])('of %s', async (_, task, rows, options, cpus) => {
    const given = await sized(task, rows, options);
    expect(given.cpus).toBe(cpus);
    expect(/kept at most 1\.\d busy/.test(given.whyCpus)).toBe(cpus < 4);
  });
});

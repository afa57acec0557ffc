import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createHost, definePlugin, GB } from 'allot';
import fairShare from 'allot/plugins/fair-share';
import limits from 'allot/plugins/limits';
import requests from 'allot/plugins/requests';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import traceFile from 'allot/plugins/trace-file';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { folderWith, rowsOf } from '../support/cli.ts';
import { HOUR, nodes, testHost } from '../support/hosts.ts';

const never = () => new Promise(() => {});

/** A plugin that notes what happens to it. */
function noting(name, log, taps = {}) {
  const note = (what) => () => void log.push(`${name} ${what}`);
  return {
    name,
    setup: () => (note('setup')(), { onStart: note('start'), onClose: note('close'), ...taps }),
  };
}

describe('setPlugins', () => {
  test('sizes what waits again, however it waits, and leaves what runs alone', async () => {
    const night = { name: 'night', beforeAcquire: ({ task }) => task.tag && { defer: '9h' } };
    const { host, clock, lasting, records } = await testHost({
      cluster: nodes(1, 8),
      plugins: [requests({ cpus: 5 }), night],
    });
    const runs = [{ name: 'deferred', tag: 'a' }, { name: 'running' }, { name: 'queued' }].map(
      (task) => host.run(task, lasting(HOUR)),
    );
    const turn = host.acquire(await host.prepare({ name: 'driven' }));
    await clock.sleep(1000);
    await host.setPlugins([requests({ cpus: 1 })]);

    await host.report((await turn).attempt, {});
    await Promise.all(runs);
    expect(Object.fromEntries(records.map((one) => [one.process, [one.cpus, one.start]]))).toEqual({
      running: [5, 0],
      deferred: [1, 1000],
      queued: [1, 1000],
      driven: [1, 1000],
    });
  });

  test.each(['beforeSubmit', 'beforeAcquire'])(
    "an attempt that is in the old policy's %s gets the new size, before that plugin is closed",
    async (hook) => {
      const log = [];
      let answer;
      const slow = noting('slow', log, {
        [hook]: () => new Promise((resolve) => (answer = resolve)),
      });
      const host = await createHost({ plugins: [requests({ cpus: 5 }), slow] });
      const run = host.run({ name: 't' }, () => {});
      const change = host.setPlugins([requests({ cpus: 2 })]);
      await new Promise((resolve) => setTimeout(resolve));
      expect(log).not.toContain('slow close');
      answer();
      await change;
      expect([(await run).attempts[0].cpus, log.at(-1)]).toEqual([2, 'slow close']);
      await host.close();
    },
  );

  test('a preempted attempt comes back at the size of the new policy', async () => {
    const { host, lasting } = await testHost({
      cluster: nodes(1, 4),
      plugins: [requests({ cpus: 4 })],
    });
    const victim = host.run({ name: 'low', preemptible: true }, lasting(HOUR));
    await host.setPlugins([requests({ cpus: 2 })]);
    await host.run({ name: 'high', priority: 1 }, lasting(1));
    expect((await victim).attempts.map(({ cpus }) => cpus)).toEqual([4, 2]);
  });

  test('keeps a plugin that stays, and direct taps, and closes one that leaves', async () => {
    const log = [];
    const [stays, leaves, joins] = ['stays', 'leaves', 'joins'].map((name) => noting(name, log));
    const { host, records } = await testHost({ plugins: [stays, leaves] });
    log.length = 0;
    await host.setPlugins([joins, [stays, false]]);
    host.hooks.onStart.tap('late', () => log.push('late start'));
    await host.run({ name: 't' }, () => {});
    await host.close();
    expect(log.join()).toBe(
      'joins setup,joins start,leaves close,late start,joins close,stays close',
    );
    expect(records).toHaveLength(1);
    await expect(host.setPlugins([])).rejects.toMatchObject({ code: 'closed' });
  });

  test('a policy that fails leaves the old one in place, and closes what it had set up', async () => {
    const log = [];
    const { host } = await testHost({ plugins: [noting('old', log), limits({ cpus: 2 })] });
    const broken = { name: 'broken', setup: () => Promise.reject(new Error('no feed')) };
    await expect(host.setPlugins([noting('new', log), broken])).rejects.toThrow(/broken.*no feed/);
    await expect(host.setPlugins([retry])).rejects.toThrow('is a factory');
    expect(log.slice(2)).toEqual(['new setup', 'new close']);
    expect((await host.size({ name: 't', resources: { cpus: 9 } })).resources.cpus).toBe(2);
  });

  test('an exporter that is made again with equal options keeps its file', async () => {
    const file = join(folderWith().dir, 'trace.txt');
    const { host } = await testHost({ plugins: [traceFile({ file })] });
    await host.run({ name: 'before' }, () => {});
    await host.setPlugins([retry(), traceFile({ file })]);
    await expect(host.setPlugins([traceFile({ file, raw: true })])).rejects.toThrow('exists');
    await host.run({ name: 'after' }, () => {});
    await host.close();
    expect(rowsOf(readFileSync(file, 'utf8')).map(({ name }) => name)).toEqual(['before', 'after']);
  });

  test.each([
    [undefined, 3],
    [true, 2],
  ])(
    'with keepOnReload %s, a plugin that decides is set up %i times of 3',
    async (keepOnReload, times) => {
      let setups = 0;
      const counting = definePlugin({
        name: 'counting',
        keepOnReload,
        options: z.object({ list: z.array(z.number()) }),
        setup: () => (setups++, { beforeSubmit() {}, onTrace() {} }),
      });
      const { host } = await testHost({ plugins: [counting({ list: [1] })] });
      for (const list of [[1], [2]]) await host.setPlugins([counting({ list })]);
      expect(setups).toBe(times);
    },
  );

  test('what a leaving plugin has reserved comes back once, with the record, and then it is closed', async () => {
    const log = [];
    const release = async ({ record }) => void log.push(`release ${record.status}`);
    const seats = noting('seats', log, { beforeAcquire: () => ({ release }) });
    const { host, clock, lasting } = await testHost({ plugins: [seats] });
    const run = host.run({ name: 't' }, lasting(HOUR));
    await host.setPlugins([]);
    expect(log.slice(2)).toEqual([]);
    await run;
    await clock.sleep(1);
    expect(log.slice(2)).toEqual(['release COMPLETED', 'seats close']);
  });

  test('one that joins hears what runs and waits, and one that leaves stops watching', async () => {
    const events = {};
    const watcher = (name) => ({
      name,
      onRunning: (event) => void (events[name] ??= event),
      onProgress: ({ state, record }) => void (events[`${name} ${record.process}`] = state),
    });
    const stays = watcher('stays');
    const { host, clock, lasting } = await testHost({
      cluster: nodes(1, 1),
      plugins: [stays, watcher('leaves')],
    });
    const runs = ['a', 'b'].map((name) => host.run({ name }, lasting(HOUR)));
    await clock.sleep(1000);
    await host.setPlugins([stays, watcher('joins')]);

    expect(events).toMatchObject({
      joins: { start: 0 },
      'joins a': 'running',
      'joins b': 'waiting',
    });
    const fired = ['stays', 'leaves', 'joins'].map((name) => events[name].signal.aborted);
    expect(fired).toEqual([false, true, false]);
    events.leaves.stop();
    expect((await Promise.all(runs)).map(({ status }) => status)).toEqual([
      'completed',
      'completed',
    ]);
  });

  test("a leaving plugin's ranks go with it, and never take its successor's along", async () => {
    const orderAfter = async (plugins) => {
      const { host, lasting } = await testHost({ cluster: nodes(1, 1), plugins: [fairShare()] });
      for (const account of ['heavy', 'heavy', 'light'])
        void host.run({ name: account, account }, lasting(HOUR));
      await host.setPlugins(plugins);
      return host.snapshot().waiting.map(({ name }) => name);
    };
    expect(await orderAfter([fairShare({ halfLife: '1d' })])).toEqual(['light', 'heavy']);
    expect(await orderAfter([])).toEqual(['heavy', 'light']);
  });

  test('nor those of another host on the cluster', async () => {
    const { host, cluster, clock, lasting } = await testHost({
      cluster: nodes(1, 1),
      plugins: [fairShare()],
    });
    const other = await createHost({ cluster, clock, plugins: [fairShare()] });
    for (const account of ['heavy', 'heavy', 'light'])
      void host.run({ name: account, account }, lasting(HOUR));
    await other.setPlugins([]);
    expect(host.snapshot().waiting.map(({ name }) => name)).toEqual(['light', 'heavy']);
    await other.close();
  });

  test("a leaving plugin's demotions go with it", async () => {
    const strict = { name: 's', setup: ({ demoteAccount }) => (demoteAccount('red', true), {}) };
    const { host, lasting } = await testHost({ cluster: nodes(1, 1), plugins: [strict] });
    for (const account of ['red', 'red', 'blue'])
      void host.run({ name: account, account }, lasting(HOUR));
    await host.setPlugins([]);
    expect(host.snapshot().waiting.map(({ name }) => name)).toEqual(['red', 'blue']);
  });

  test('a leaving plugin is not closed during a release that began as the policy changed', async () => {
    const log = [];
    const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));
    const release = async () => (await pause(20), log.push('released'));
    const seats = noting('seats', log, { beforeAcquire: () => ({ release }) });
    const host = await createHost({ plugins: [seats] });
    const lease = await host.acquire(await host.prepare({ name: 't' }));
    const slow = { name: 'slow', onProgress: () => pause(1).then(lease.release) };
    await host.setPlugins([slow]);
    await host.close();
    expect(log.slice(2)).toEqual(['released', 'seats close']);
  });
});

describe('close with a wait', () => {
  test('lets the queue and retries go on, takes no new task, and ends as soon as they have', async () => {
    const { host, clock, lasting } = await testHost({ cluster: nodes(1, 1), plugins: [retry()] });
    const runs = [
      host.run(
        { name: 'flaky' },
        async ({ number }) => (await clock.sleep(10), { exitCode: 2 - number }),
      ),
      host.run({ name: 'queued' }, lasting(10)),
    ];
    const closed = host.close({ wait: '1h' });
    await expect(host.run({ name: 'late' }, () => {})).rejects.toMatchObject({ code: 'closed' });
    await closed;
    expect((await Promise.all(runs)).map(({ status }) => status)).toEqual([
      'completed',
      'completed',
    ]);
    expect(clock.now()).toBe(30);
  });

  test('then cancels the rest, and another host goes on with the grown size', async () => {
    const options = { cluster: nodes(1, 1, '8 GB'), plugins: [retry(), scale()] };
    const { host, clock, lasting, inUse } = await testHost(options);
    const task = { name: 'oom', resources: { memory: GB } };
    const run = host.run(task, (attempt, lease) =>
      attempt.number === 1 ? { exitCode: 137 } : lasting(HOUR, 5)(attempt, lease),
    );
    await clock.sleep(1);
    const queued = host.run({ name: 'queued' }, () => {});
    await host.close({ wait: 1000 });
    const { status, failures } = await run;
    expect([status, (await queued).status, clock.now(), inUse()]).toEqual([
      'cancelled',
      'cancelled',
      1006,
      [],
    ]);

    const next = await testHost(options);
    const { attempts } = await next.host.run(
      task,
      () => {},
      JSON.parse(JSON.stringify({ failures })),
    );
    expect(attempts).toMatchObject([{ attempt: 2, memory: 2 * GB }]);
  });

  test('waits for a lease to be reported or released', async () => {
    const { host, clock, records } = await testHost();
    const [a, b] = await Promise.all(
      ['a', 'b'].map(async (name) => host.acquire(await host.prepare({ name }))),
    );
    clock.after(10, () => host.report(a.attempt, {}));
    clock.after(20, b.release);
    await host.close({ wait: '1h' });
    expect([records.length, clock.now()]).toEqual([1, 20]);
  });

  test('gives up on executors that ignore the signal, once the grace is over', async () => {
    const { host, clock, records } = await testHost();
    const run = host.run({ name: 'deaf' }, never);
    const lease = await host.acquire(await host.prepare({ name: 'driven' }));
    await host.close({ wait: 100, grace: 50 });
    expect([(await run).status, lease.stopped, clock.now()]).toEqual([
      'cancelled',
      'cancelled',
      150,
    ]);
    expect(records).toMatchObject([{ status: 'ABORTED' }, { status: 'ABORTED' }]);
  });

  test('a mistake in its options closes nothing', async () => {
    const { host } = await testHost();
    await expect(host.close({ wait: 'soon' })).rejects.toThrow('options.wait');
    await expect(host.close({ wiat: 1 })).rejects.toThrow('wait');
    expect((await host.run({ name: 't' }, () => {})).status).toBe('completed');
  });
});

describe.each(['beforeSubmit', 'beforeAcquire', 'onFailure'])(
  'a task that is stuck in %s',
  (hook) => {
    async function stuck(options) {
      const host = await createHost({
        plugins: [{ name: 'prices', [hook]: never }],
        hookTimeout: '1h',
        warn() {},
      });
      const run = host.run({ name: 't' }, () => ({ exitCode: 1 }), options);
      await new Promise((resolve) => setTimeout(resolve));
      return { host, run };
    }

    test.each([{}, { batch: Promise.resolve() }])(
      'shows in the snapshot, and its signal cancels it (%#)',
      async (options) => {
        const controller = new AbortController();
        const { host, run } = await stuck({ ...options, signal: controller.signal });
        expect(host.snapshot()).toMatchObject(
          hook === 'onFailure'
            ? { running: [{ name: 't' }] }
            : { waiting: [{ name: 't', waitingFor: 'the plugin prices' }] },
        );
        controller.abort();
        expect((await run).status).toBe('cancelled');
        expect(host.snapshot()).toMatchObject({ waiting: [], running: [] });
        await host.close({ wait: 0, grace: 0 });
      },
    );

    test('does not hold up a close with a wait', async () => {
      const { host, run } = await stuck();
      await host.close({ wait: 1, grace: 1 });
      expect((await run).status).toBe('cancelled');
    });
  },
);

describe("a plugin's timers", () => {
  test.each(['close', 'setPlugins', 'a failed setup'])('end with it, at %s', async (end) => {
    let ticks = 0;
    const polling = {
      name: 'poll',
      setup({ clock }) {
        const tick = () => (ticks++, clock.after(10, tick));
        tick();
        if (end === 'a failed setup') throw new Error('no');
        return {};
      },
    };
    const { host, clock } = await testHost();
    await host.setPlugins([polling]).catch(() => {});
    await (end === 'close' ? host.close() : host.setPlugins([]));
    await clock.sleep(100);
    expect(ticks).toBe(1);
  });

  test('give a warning under its name when they throw or reject', async () => {
    const setup = ({ clock }) => {
      clock.after(1, () => JSON.parse(''));
      clock.after(2, () => Promise.reject(new Error('the feed is down')));
      return {};
    };
    const { clock, warnings } = await testHost({ plugins: [{ name: 'prices', setup }] });
    await clock.sleep(10);
    expect(warnings).toEqual([
      expect.stringMatching(/^prices: a timer failed: .*JSON/),
      'prices: a timer failed: the feed is down',
    ]);
  });
});

test('a task that has room, and waits only for the one ahead, says so', async () => {
  const { host, lasting } = await testHost({ cluster: nodes(1, 4) });
  const task = (name, cpus, time) => ({ name, resources: { cpus, time } });
  const runs = [task('running', 3, '1h'), task('big', 4, '1h')].map((one) =>
    host.run(one, lasting(10)),
  );
  const small = await host.prepare(task('small', 1, '2h'));
  const turn = host.acquire(small);
  expect(host.snapshot().waiting.map(({ waitingFor }) => waitingFor)).toEqual([
    '1 node with 4 cores',
    'room that is held for big',
  ]);
  expect(host.explain(small)).toEqual({
    verdict: 'busy',
    reasons: ['It waits for room that is held for big'],
  });
  await Promise.all([...runs, turn]);
});

describe('what a plugin says that it needs', () => {
  const mine = (fields) => definePlugin({ name: 'mine', onTrace() {}, ...fields })();

  test.each([
    [[mine({ allot: '>=9' })], /"mine": needs allot >=9, but this is allot \d/],
    [[mine({ allot: 'newest' })], 'must be a range of versions'],
    [[mine({ after: 'scale' }), scale()], 'must come after scale. Move it'],
    [[scale(), mine({ after: ['scale'], enforce: 'pre' })], 'No order of the list mends that'],
    [[mine({ after: [scale] })], 'after must be the name of a plugin'],
  ])('is checked (%#)', async (plugins, message) => {
    await expect(createHost({ plugins })).rejects.toThrow(message);
  });

  test('is met by a version in the range, and by an earlier plugin or none', async () => {
    const plugins = [
      mine({ allot: '<0.0.1 || >=0.1', after: ['scale', 'absent'], enforce: 'post' }),
      scale(),
    ];
    expect((await (await testHost({ plugins })).host.run({ name: 't' }, () => {})).status).toBe(
      'completed',
    );
  });
});

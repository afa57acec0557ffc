import { describe, expect, test } from 'vitest';
import { verdictsOnWaits } from '../../src/analysis/replay/wait-words.ts';
import { whatIf } from '../../src/analysis/replay/what-if.ts';
import { replayLines } from '../../src/cli/text/replay.ts';
import { readCluster } from '../../src/formats/cluster.ts';
import { readScontrol } from '../../src/formats/scontrol.ts';
import { readTrace } from '../../src/history/readers/read.ts';
import { GB, HOUR, MINUTE, SECOND } from '../../src/model/units.ts';
import { pageOf } from '../../src/report/page.ts';
import { subjectOf } from '../../src/report/subject.ts';

/** Times are minutes. A job that is given no start began as it became eligible. */
function sacctOf(jobs) {
  const date = (minutes) => 1_800_000_000 + 60 * minutes;
  const rows = jobs.flatMap((job, id) => {
    const { at = 0, eligible = at, start = eligible, runs = 60, limit = runs } = job;
    const { cpus = 4, gb = 1, nodes = 1, peak = '', state = 'COMPLETED' } = job;
    const { user = 'u', partition = 'main', gres = '' } = job;
    const times = [at, eligible, start, start + runs].map(date).join('|');
    const tres = `cpu=${cpus},mem=${gb}G,node=${nodes}${gres}`;
    return [
      `${id}|job|${user}|${partition}|${state}|${times}|${limit}|${tres}|`,
      `${id}.batch|batch|||${state}|${times}||${tres}|${peak}`,
    ];
  });
  const header =
    'JobID|JobName|User|Partition|State|Submit|Eligible|Start|End|TimelimitRaw|AllocTRES|MaxRSS';
  return [header, ...rows, ''].join('\n');
}

const node = (name, cpus = 4, partitions = 'main') =>
  `NodeName=${name} CPUTot=${cpus} RealMemory=8192 Partitions=${partitions}\n`;

const clusterOf = (nodes) => readCluster(readScontrol(nodes));

async function replayOf(jobs, clusters, options = {}) {
  return whatIf(await readTrace([typeof jobs === 'string' ? jobs : sacctOf(jobs)]), {
    clusters: clusters.map((nodes, at) => ({ name: `c${at}`, cluster: clusterOf(nodes) })),
    ...options,
  });
}

/** How long Slurm takes to give a job's nodes to the next. */
const TURN = SECOND;
const meansOf = ({ groups }) =>
  Object.fromEntries(groups.map(({ group, waits }) => [group, waits.mean]));
const BY_USER = { waitsBy: 'user' };
const giving = (resources) => ({
  name: 'policy',
  plugins: [{ name: 'give', setup: () => ({ beforeSubmit: () => ({ resources }) }) }],
});

test('jobs that never waited gain nothing from more nodes', async () => {
  const jobs = Array.from({ length: 10 }, (_, i) => ({ at: 120 * i }));
  const result = await replayOf(jobs, [node('n1'), node('n[1-5]')]);
  const { recorded, policies } = result;
  for (const one of [recorded, ...policies])
    expect(one.waits).toEqual({ mean: 0, median: 0, p95: 0 });
  expect(policies.map(({ finish }) => finish.time)).toEqual([19 * HOUR, 19 * HOUR]);
  expect(policies[1].change).toEqual({ mean: 0, median: 0, p95: 0 });
  expect(recorded.utilisation.cpu).toBeCloseTo(10 / 19);
  expect(policies[1].utilisation.cpu).toBeCloseTo(2 / 19);
  expect(replayLines(result).join('\n')).not.toMatch(/time to finish|queued at once/i);
});

test('a scenario is a change from the simulated present, which is set against the record', async () => {
  const jobs = [{}, { start: 120 }, { start: 240 }];
  const result = await replayOf(jobs, [node('n1'), node('n[1-2]')]);
  expect(result.recorded.waits).toEqual({ mean: 2 * HOUR, median: 2 * HOUR, p95: 4 * HOUR });
  expect(result.present.waits).toEqual({
    mean: HOUR + TURN,
    median: HOUR + TURN,
    p95: 2 * (HOUR + TURN),
  });
  expect(verdictsOnWaits(result)).toEqual([
    'The present is the jobs as requested, simulated on c0. Against the record, the mean wait is 50% shorter, and the 95th percentile is 50% shorter.',
    'That is far off, so trust the direction of a change more than its size.',
    'simulated on c1: against the simulated present, the mean wait is 67% shorter, and the 95th percentile is 50% shorter.',
  ]);
  const { step, curves } = result.overTime;
  const areas = curves.map(({ waiting }) => waiting.reduce((a, b) => a + b) * step);
  expect(areas).toEqual(
    [6 * HOUR, 3 * (HOUR + TURN), HOUR + TURN].map((sum) => expect.closeTo(sum)),
  );
});

test('a first cluster that is too small to be the real one is pointed out', async () => {
  expect(verdictsOnWaits(await replayOf([{}, {}], [node('n1')]))[1]).toContain(
    'more cpus than that cluster has',
  );
});

test('so is a site that does not book memory', async () => {
  const jobs = [0, 1].map(() => ({ cpus: 1, gb: 8 }));
  expect(verdictsOnWaits(await replayOf(jobs, [node('n1')])).join()).toMatch(
    /more memory than that cluster has.*RealMemory=1/,
  );
});

test('a job that is still running holds its nodes, for as long as it has run', async () => {
  const jobs = [
    { state: 'RUNNING', runs: 600 },
    { at: 1, user: 'a' },
    { at: 1, start: 61, user: 'b' },
  ];
  const { recorded, present, notes } = await replayOf(jobs, [node('n[1-2]')], BY_USER);
  expect(meansOf(present)).toEqual({ u: 0, a: 0, b: HOUR + TURN });
  expect([recorded.jobs, recorded.utilisation.cpu]).toEqual([3, 0.6]);
  expect(notes.join()).toContain('1 run of jobs that had not ended');
});

test('a long job from before the start of a history does not lower the utilisation', async () => {
  const weeks = 20_000;
  const jobs = Array.from({ length: 100 }, (_, at) => ({ at: weeks + at, runs: 1 }));
  const { recorded } = await replayOf([{ runs: weeks + 100 }, ...jobs], [node('n[1-2]')], {
    site: { backfill: { depth: 1 } },
  });
  expect(recorded.utilisation.cpu).toBe(1);
});

test('a job finds its model of GPU, though sacct gives that in lower case', async () => {
  const jobs = [{ gres: ',gres/gpu=1,gres/gpu:a100=1', peak: '1G' }];
  const { present, policies } = await replayOf(jobs, [`${node('n1')} Gres=gpu:A100:1(S:0)`], {
    policies: [giving({})],
  });
  expect([present.jobs, policies[0].total.lostTasks]).toEqual([1, 0]);
});

test('new nodes in a partition that no job asks for are pointed out', async () => {
  const present = node('n1', 4, 'main,idle');
  const { notes } = await replayOf([{}], [present, present + node('n2', 4, 'Main')]);
  expect(notes.join()).toMatch(/the partition Main of c1\..*such as main\./);
});

test('a job arrives when it became eligible', async () => {
  const { recorded, present } = await replayOf([{}, { eligible: 50, start: 60 }], [node('n1')]);
  expect([recorded.waits.p95, present.waits.p95]).toEqual([10 * MINUTE, 10 * MINUTE + TURN]);
});

test('a job keeps to its partition, and the head of one does not hold up another', async () => {
  const jobs = [{}, { at: 1 }, { at: 2, partition: 'gpu' }];
  const { present, waitsBy } = await replayOf(jobs, [node('n1') + node('g1', 4, 'gpu')]);
  expect([waitsBy, meansOf(present)]).toEqual([
    'partition',
    { main: (59 * MINUTE + TURN) / 2, gpu: 0 },
  ]);
});

test('a job passes another only when backfill runs, and if it delays no job ahead', async () => {
  const jobs = [
    { cpus: 3 },
    { at: 1, user: 'big' },
    { at: 2, cpus: 1, runs: 5, limit: 90, user: 'long' },
    { at: 3, cpus: 1, runs: 5, user: 'short' },
  ];
  const { short, ...others } = meansOf((await replayOf(jobs, [node('n1')], BY_USER)).present);
  expect(others).toEqual({ u: 0, big: 59 * MINUTE + TURN, long: 118 * MINUTE + 2 * TURN });
  expect(short).toBeGreaterThan(10 * SECOND);
  expect(short).toBeLessThan(20 * SECOND);
  const site = { backfill: { depth: 1 } };
  expect(meansOf((await replayOf(jobs, [node('n1')], { ...BY_USER, site })).present).short).toBe(0);
});

describe('a job of several nodes', () => {
  test('waits for all of them, and holds them all', async () => {
    const jobs = [
      { cpus: 3 },
      { at: 1, cpus: 4, nodes: 2, user: 'wide' },
      { at: 61, user: 'next' },
    ];
    const { present } = await replayOf(jobs, [node('n[1-2]')], BY_USER);
    expect(meansOf(present)).toEqual({
      u: 0,
      wide: 59 * MINUTE + TURN,
      next: 59 * MINUTE + 2 * TURN,
    });
  });

  test.each([
    ['a little memory', 2],
    ['all their memory', 16],
  ])('takes unequal nodes whole, with %s', async (_, gb) => {
    const jobs = [
      { cpus: 12, nodes: 2, gb },
      { cpus: 1, user: 'next' },
    ];
    const { present, notes } = await replayOf(jobs, [node('n1') + node('n2', 8)], BY_USER);
    expect(meansOf(present)).toEqual({ u: 0, next: HOUR + TURN });
    expect(notes.join()).toContain('1 job of several nodes would not fit equal nodes');
  });
});

test('a job that cannot start is counted, and left out of both sides of a change', async () => {
  const jobs = [{}, { partition: 'gone' }, { at: 1, cpus: 8, nodes: 2 }];
  const result = await replayOf(jobs, [node('n[1-2]'), node('n1', 8)]);
  expect(result.present).toMatchObject({ jobs: 2, finish: { lostTasks: 1 } });
  expect(result.present.firstLossInQueue).toContain('no queue "gone"');
  expect(result.policies[1]).toMatchObject({ jobs: 1, change: { mean: 0 } });
  expect(verdictsOnWaits(result).at(-1)).toContain('2 jobs would not complete');
  const none = await replayOf(jobs, [node('n1', 1)]);
  expect(replayLines(none).join('\n')).toContain('3 jobs would not complete');
});

describe('a policy', () => {
  const pair = (more) => [0, 1].map(() => ({ cpus: 1, gb: 8, ...more }));
  const under = async (jobs, resources) =>
    (await replayOf(jobs, [node('n1')], { policies: [giving(resources)] })).policies[0];

  test('shortens the waits by lowering requests', async () => {
    const { change, finish } = await under(pair({ peak: '1G' }), { memory: 2 * GB });
    expect([change.mean, finish]).toEqual([-1, { time: HOUR, lostTasks: 0 }]);
  });

  test.each([
    ['has no measurement', {}],
    ['failed', { peak: '1G', state: 'FAILED' }],
    ['was cancelled', { peak: '1G', state: 'CANCELLED' }],
  ])('cannot lower the memory of a job that %s', async (_, more) => {
    const { change, finish } = await under(pair(more), { memory: 2 * GB });
    expect([change.mean, finish]).toEqual([0, { time: 2 * HOUR + TURN, lostTasks: 0 }]);
  });

  test('that gives too little costs a retry, which waits too', async () => {
    const { waits, finish } = await under(pair({ peak: '3G' }), { memory: 2 * GB });
    expect([waits.p95, finish]).toEqual([HOUR + TURN, { time: 3 * HOUR + 2 * TURN, lostTasks: 0 }]);
  });

  test('does not fail a job that passed its own limit and lived', async () => {
    expect((await under(pair({ limit: 30 }), {})).finish).toEqual({
      time: 2 * HOUR + TURN,
      lostTasks: 0,
    });
  });

  test('loses no job for its memory on a cluster that states none', async () => {
    const { policies } = await replayOf(
      pair({ peak: '1G' }),
      ['NodeName=n CPUTot=2 RealMemory=1'],
      {
        policies: [giving({ memory: 2 * GB })],
      },
    );
    expect(policies[0]).toMatchObject({
      total: { tasks: 2, lostTasks: 0 },
      finish: { time: HOUR, lostTasks: 0 },
    });
  });

  test('is tried on each cluster', async () => {
    const { policies } = await replayOf(pair({ peak: '1G' }), [node('n1'), node('n[1-2]')], {
      policies: [giving({})],
    });
    expect(policies.map(({ name, waits }) => [name, waits.p95])).toEqual([
      ['policy on c0', HOUR + TURN],
      ['policy on c1', 0],
      ['simulated on c1', 0],
    ]);
  });
});

test('a log of processors is replayed on its own machine, or on larger nodes, with EASY backfill', async () => {
  const job = (id, processors, seconds) =>
    `${id} ${id} 0 ${seconds} ${processors} -1 -1 -1 ${seconds} -1 1 ${id} -1 -1 1 -1 -1 -1\n`;
  const log = `; MaxProcs: 4\n${job(0, 3, 601)}${job(1, 4, 60)}${job(2, 1, 60)}`;
  for (const clusters of [[], [node('n[1-2]', 2)]]) {
    const { present } = await replayOf(log, clusters, BY_USER);
    expect(meansOf(present)).toEqual({ 'user 0': 0, 'user 1': 10 * MINUTE, 'user 2': 0 });
  }
});

test('the output says what the history lacks, and which nodes are down', async () => {
  const text = sacctOf([{ peak: '1G' }]);
  const notesOn = async (history, cluster = node('n1')) =>
    (await replayOf(history, [cluster])).notes.join('\n');
  expect(await notesOn(text)).not.toMatch(/Eligible|Down/);
  expect(await notesOn(text.replace('Eligible', 'X'))).toContain('wait counts from Submit');
  expect(await notesOn(text.replace('Submit|Eligible', 'X|Y'))).toContain('add Submit, Eligible');
  const states = `${node('n1')} State=IDLE+DRAIN\n${node('n2')} State=IDLE+POWERED_DOWN\n`;
  expect(await notesOn(text, states)).toContain('counted as up: n1.');
});

test('a long history is planned less deeply, and the output says how to undo that', async () => {
  const jobs = Array.from({ length: 1000 }, (_, at) => ({ at, runs: 1 }));
  const { notes } = await replayOf(jobs, [node('n1')]);
  expect(notes.join()).toMatch(/first 25 waiting jobs.*depth: 500/);
});

test('the report draws the record and each scenario, and names stay text', async () => {
  const trace = await readTrace([sacctOf([{}, { start: 60, user: '<b>x' }])]);
  const clusters = ['<i>1', '2'].map((name, at) => ({
    name,
    cluster: clusterOf(node(`n[0-${at}]`)),
  }));
  const subject = await subjectOf({ trace, warnings: [] }, ['jobs']);
  const page = await pageOf(subject, await whatIf(trace, { clusters, ...BY_USER }));
  const [section] = /<section id="waits">.*?<\/section>/s.exec(page);
  expect(section.match(/<polyline /g)).toHaveLength(9);
  expect(section).toContain('User &#60;b&#62;x');
  expect(section).not.toMatch(/<i>1|NaN|undefined/);
});

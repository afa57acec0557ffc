import { GB, MB } from 'allot';
import { simulate } from 'allot/testing';
import { expect, test } from 'vitest';
import { hasAmounts } from '../../src/analysis/advise/advise.ts';
import { replayedAdvice } from '../../src/analysis/advise/replayed.ts';
import { firstLossUnder, FORMAT_NAMES, pluginsOf } from '../support/advice.ts';
import { HOUR } from '../support/hosts.ts';
import { createRandom } from '../support/random.js';
import { traceOf } from '../support/traces.ts';

const SEEDS = Array.from({ length: 40 * Number(process.env.PROPERTY_RUNS ?? 1) }, (_, i) => i + 1);
const ACCIDENTS = [1, 42, 143, 175, 50_001, '-'];

/** The rows of a run of a random pipeline, which retries each task until it completes. */
function randomRun(seed) {
  const { between } = createRandom(seed);
  const oneOf = (...items) => items[between(0, items.length - 1)];
  const hidden = oneOf([], [], [], ['time'], ['cpus', 'memory', 'time'], ['attempt'], ['%cpu']);
  const rows = [];
  for (let p = between(1, 4); p > 0; p--) {
    const base = {
      cpus: oneOf(1, 2, 12),
      memory: oneOf(0.5, 2, 36) * GB,
      time: oneOf(1, 8) * HOUR,
    };
    const growth = oneOf(
      (n) => n,
      (n) => 2 ** (n - 1),
      (n) => 4 ** (n - 1),
    );
    const [varies, isEnforced, share] = [oneOf(0, 0, 1), oneOf(0, 1, 1, 1), oneOf(5, 60, 300)];
    for (let t = between(1, 12); t > 0; t--) {
      const size = varies ? oneOf(1, 2, 5) : 1;
      const peak = Math.ceil((size * base.memory * between(1, share)) / 100 / MB) * MB;
      const runtime = (base.time * between(1, oneOf(50, 50, 150))) / 100;
      const accidents = Array.from({ length: oneOf(0, 0, 0, 0, 1, 3) }, () => oneOf(...ACCIDENTS));
      const isResumed = between(0, 9) === 0;
      for (let attempt = 1, done = false; !done; attempt++) {
        const [cpus, memory, time] = [size * base.cpus, size * base.memory, base.time].map(
          (amount) => amount * growth(attempt),
        );
        const shortage = time <= runtime ? 140 : isEnforced && memory < peak ? 137 : 0;
        const exit = accidents.pop() ?? shortage;
        done = exit === 0;
        const use = done
          ? { peak_rss: peak, realtime: runtime, '%cpu': between(20, 100 * cpus) }
          : { status: 'FAILED', peak_rss: '-', '%cpu': '-', realtime: exit === 140 ? time : 1000 };
        const row = { process: `P${p}`, tag: `s${t}`, attempt, exit, cpus, memory, time, ...use };
        if (done || !isResumed)
          rows.push({ ...row, ...Object.fromEntries(hidden.map((column) => [column, '-'])) });
      }
    }
  }
  return rows;
}

test.each(FORMAT_NAMES)('replaying advice in the format %s loses no task', async (format) => {
  // In the first two, a task is measured on a retry with far more cpus than it declares.
  for (const seed of new Set([56, 110, ...SEEDS])) {
    const trace = await traceOf(randomRun(seed));
    expect(await firstLossUnder(format, trace), `seed ${seed}`).toBeUndefined();
  }
});

test.each(['nextflow', 'allot'])(
  'under %s, a task that fails gets its old request back, and then survives what it once did',
  async (format) => {
    let checked = 0;
    for (const seed of SEEDS) {
      const trace = await traceOf(randomRun(seed));
      const { processes } = await replayedAdvice(trace);
      const plugins = await pluginsOf(format, processes);
      for (const task of trace.tasks) {
        const { process: name, cpus, memory, time, attempt } = task[0];
        const advice = processes.find(({ process }) => process === name);
        if (!hasAmounts(advice) || attempt > 1 || !memory) continue;
        const resources = { cpus, memory, time };
        const isLowered =
          advice.cpus < cpus || advice.memory?.[0] < memory || advice.time?.[0] < time;
        const recorded = task.map(({ exit }) => exit ?? 2 ** 31 - 1);
        const outcomes = isLowered ? [1, ...recorded] : recorded;
        const { status, attempts } = await simulate({ name, resources, outcomes }, { plugins });
        expect(status, `seed ${seed}, ${task[0].name}`).toBe('completed');
        const restored = attempts[Number(isLowered)];
        for (const [field, old = 0] of Object.entries(resources))
          expect(restored[field] ?? Infinity).toBeGreaterThanOrEqual(old);
        expect(attempts[0].memory).toBeGreaterThanOrEqual(Math.min(memory, GB));
        checked++;
      }
    }
    expect(checked).toBeGreaterThan(200);
  },
);

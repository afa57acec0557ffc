import { GB } from 'allot';
import flavors from 'allot/plugins/flavors';
import limits from 'allot/plugins/limits';
import requests from 'allot/plugins/requests';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import tower from 'allot/plugins/tower';
import { simulate } from 'allot/testing';
import { describe, expect, test } from 'vitest';

const sizes = ({ attempts }) =>
  attempts.map(({ cpus, memory }) => `${cpus}/${memory / GB}`).join(' ');
const run = (plugins, task) => simulate({ name: 'task', ...task }, { plugins });

describe('requests', () => {
  const plugin = requests({
    cpus: 2,
    memory: '2 GB',
    withLabel: { big: { memory: '30 GB', queue: 'himem' } },
    withName: { 'ALIGN_.*': { cpus: 16 } },
  });

  test.each([
    [{}, '2/2'],
    [{ resources: { memory: '5 GB' } }, '2/5'],
    [{ labels: ['big'], resources: { memory: '5 GB' } }, '2/30'],
    [{ name: 'ALIGN_STAR', labels: ['big'] }, '16/30'],
  ])('%j gets %s', async (task, expected) =>
    expect(sizes(await run([plugin], task))).toBe(expected),
  );

  test('is a base for scale, and leaves alone what it does not name', async () => {
    const result = await run([plugin, scale(), retry()], { labels: ['big'], outcomes: [137, 0] });
    expect([sizes(result), result.attempts[0].queue]).toEqual(['2/30 2/60', 'himem']);
    expect(
      sizes(
        await run([tower(), requests({ withName: { task: { cpus: 3 } } })], {
          resources: { memory: '1 GB' },
          outcomes: [137, 0],
        }),
      ),
    ).toBe('3/1 3/2');
  });
});

describe('flavors', () => {
  const plugins = [flavors({ withName: { assemble: { grow: true } } }), retry({ retries: 3 })];

  test('a selected task takes the next larger memory, even with fewer cpus, and stays at the top with a warning', async () => {
    const result = await run(plugins, { name: 'assemble', labels: ['large'], outcomes: [1] });
    expect(sizes(result)).toBe('28/58 14/113 28/230 28/230');
    expect(result.warnings).toEqual([
      'flavors: "assemble" stays on highmemLarge: no flavor has more memory.',
    ]);
  });

  test('another task keeps its flavor', async () => {
    expect(sizes(await run(plugins, { labels: ['large'], outcomes: [1] }))).toBe(
      '28/58 28/58 28/58 28/58',
    );
  });

  test.each([
    [{}, '1/1'],
    [{ cpus: 2 }, '7/14'],
    [{ memory: '60 GB' }, '14/113'],
    [{ cpus: 20, memory: '60 GB' }, '28/230'],
  ])('with no label, %j takes the smallest that holds it', async (resources, expected) =>
    expect(sizes(await run([flavors()], { resources }))).toBe(expected),
  );

  test('a task that no flavor holds is rejected', async () => {
    const { error } = await run([flavors({ flavors: { only: { cpus: 2, memory: '2 GB' } } })], {
      resources: { cpus: 3 },
    });
    expect(error.message).toContain('no flavor holds what it declares');
  });
});

describe('limits', () => {
  test('runs after all others, caps what is declared too, and sets nothing that is unset', async () => {
    const caps = limits({
      cpus: 8,
      memory: '64 GB',
      disk: '1 TB',
      time: '48h',
      withLabel: { wide: { cpus: 12 } },
    });
    const result = await run([caps, tower()], { labels: ['process_high'], outcomes: [137] });
    expect([sizes(result), result.attempts[0].time]).toEqual([
      '8/16 8/32 8/64 8/64 8/64',
      undefined,
    ]);
    expect(
      sizes(await run([caps], { labels: ['wide'], resources: { cpus: 40, memory: '1 TB' } })),
    ).toBe('12/64');
  });

  test('can reject instead', async () => {
    const { error } = await run([limits({ cpus: 8, reject: true })], { resources: { cpus: 9 } });
    expect(error.message).toBe(
      'plugin "limits" in beforeSubmit: rejected "task": it asks for 9 cpus, and the cap is 8 cpus.',
    );
  });
});

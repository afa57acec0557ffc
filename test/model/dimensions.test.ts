import { createCluster, createTraceFormatter, GB, readJobspec, SHORTAGES } from 'allot';
import limits from 'allot/plugins/limits';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import { simulate } from 'allot/testing';
import { describe, expect, test } from 'vitest';
import { DIMENSIONS, SIZE_FIELDS } from '../../src/model/dimensions.ts';
import { shortfalls } from '../../src/model/reductions.ts';
import { atLeast } from '../../src/serve/engine/safety.ts';

test('sizes and shortages keep their order', () => {
  expect(SIZE_FIELDS.slice(0, 2)).toEqual(['memory', 'disk']);
  expect(SHORTAGES.map(({ name }) => name)).toEqual([...SIZE_FIELDS, 'time', 'acceleratorMemory']);
});

describe.each(SIZE_FIELDS)('the size %s', (field) => {
  const { leaf, cause } = DIMENSIONS[field];
  const cluster = () =>
    createCluster({
      resources: {
        type: 'node',
        with: [
          { type: 'core', count: 8 },
          { type: leaf, size: '10 GB' },
        ],
      },
    });
  const task = { name: 'a', resources: { [field]: '2 GB' }, needs: { [field]: '50 GB' } };
  const sizesUnder = async (...plugins) => {
    const { attempts } = await simulate(task, { plugins, cluster: cluster() });
    expect(attempts[0].cause).toBe(cause);
    return attempts.map((record) => record[field] / GB);
  };

  test('is declared in a jobspec', () => {
    const { tasks } = readJobspec(`tasks: [{ command: x, resources: { ${field}: 2 GB } }]`);
    expect(tasks[0].resources).toEqual({ [field]: 2 * GB });
  });

  test('grows after a failure for lack of it, up to what the node has', async () => {
    expect(await sizesUnder(retry(), scale())).toEqual([2, 4, 8, 10]);
  });

  test('is capped by limits', async () => {
    expect(await sizesUnder(retry(), scale(), limits({ [field]: '3 GB' }))).toEqual([2, 3]);
  });

  test('has a column in the trace', async () => {
    const { attempts } = await simulate(task, {});
    expect(createTraceFormatter({ fields: [field] }).row(attempts[0])).toBe('2 GB\n');
  });

  test("is raised to an engine's request by the safety rules", () => {
    const [less, request] = [{ [field]: GB }, { [field]: 2 * GB }];
    expect(shortfalls(less, request)).toEqual([field]);
    expect(atLeast(less, request)).toEqual(request);
  });
});

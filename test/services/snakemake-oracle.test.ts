// Whatever a policy does to a workflow's jobs, its outputs are those of plain Snakemake.
import { beforeAll, expect, test } from 'vitest';
import { nodes } from '../support/hosts.ts';
import { IDIOMS } from './snakemake-idioms.ts';
import { againstPlain, pythonPath } from './snakemake.ts';

const seed = Number(process.env.ALLOT_SEED ?? 1);

beforeAll(pythonPath, 600_000);

test(`a hostile policy changes no output of any idiom (ALLOT_SEED=${seed})`, async () => {
  expect(IDIOMS.length).toBeGreaterThanOrEqual(25);
  const { log, records } = await againstPlain(seed, IDIOMS, { cluster: nodes(1, 8, '32 GB') });
  const has = (check) => records.some(check);
  expect({
    lowered: has(({ memory, declared }) => memory < declared.memory),
    raised: has(({ memory, declared }) => memory > declared.memory),
    stopped: has(({ message }) => message?.includes('on a whim')),
    deferred: /waits for hostile/.test(log),
    caught: has(({ exit, status }) => exit === 0 && status === 'FAILED'),
  }).toEqual({ lowered: true, raised: true, stopped: true, deferred: true, caught: true });
}, 900_000);

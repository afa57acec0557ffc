import assert from 'node:assert/strict';
import { test } from 'node:test';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import { simulate } from 'allot/testing';
import bigQueue from './index.js';

const task = { name: 'align', resources: { memory: '48 GB' }, needs: { memory: '80 GB' } };

await test('a retry that has outgrown the limit goes to the big queue', async () => {
  const plugins = [retry(), scale(), bigQueue({ above: '64 GB' })];
  const { attempts } = await simulate(task, { plugins });
  assert.deepEqual(
    attempts.map(({ queue }) => queue),
    [undefined, 'bigmem'],
  );
});

await test('it is refused in front of scale', async () => {
  const plugins = [bigQueue({ above: '64 GB' }), scale()];
  await assert.rejects(simulate(task, { plugins }), /must come after scale/);
});

// This folder was written by allot, and is never edited.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { openStore } from 'allot/node';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { storeIn } from '../support/stores.ts';

test('a store of version 1 opens whole, and can be written to', async () => {
  const { dir } = folderWith();
  cpSync(join(import.meta.dirname, 'store-1'), dir, { recursive: true });
  const budget = await storeIn({ store: openStore(dir) }, 'team-budget');
  const notes = await storeIn({ store: openStore(dir) }, '@acme/notes');
  expect(await budget.get('red')).toEqual({ spent: 9_000_000, held: { a2: 7_200_000 } });
  expect(await notes.get('Ünï/code')).toEqual(['text', null, 1.5]);
  expect(await notes.get('gone')).toBeUndefined();
  expect(await budget.update('red', ({ spent }) => spent + 1)).toBe(9_000_001);
});

import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

export const DATA = resolve(
  process.env.ALLOT_TEST_DATA ?? join(import.meta.dirname, '../../../shared/data'),
);

if (!existsSync(DATA)) throw new Error(`There is no test data in ${DATA}. Set ALLOT_TEST_DATA.`);

export const readData = (...path) => readFileSync(join(DATA, ...path), 'utf8');

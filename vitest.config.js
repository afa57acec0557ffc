import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path) => fileURLToPath(new URL(path, import.meta.url));

const ELSEWHERE = ['test/{data,services,package}/**'];

/** A test starts a process only through one of these imports. */
const STARTS_PROCESSES = /child_process|allot\/node|support\/(cli|runs|shell)\.ts|\/client\.ts/;
/** Quick tests share their modules, so one test's mock would reach the others. */
const MOCKS_MODULES = /vi\.mock\(/;
const quick = readdirSync(source('test'), { recursive: true, encoding: 'utf8' })
  .map((name) => `test/${name}`)
  .filter((file) => file.endsWith('.test.ts'))
  .filter((file) => {
    const text = readFileSync(source(file), 'utf8');
    return !STARTS_PROCESSES.test(text) && !MOCKS_MODULES.test(text);
  });

export default defineConfig({
  resolve: {
    alias: [
      { find: /^allot$/, replacement: source('src/index.ts') },
      { find: /^allot\/plugins\/(.*)$/, replacement: source('plugins/$1.ts') },
      { find: /^allot\/(node|testing|bullmq)$/, replacement: source('src/$1.ts') },
    ],
  },
  test: {
    testTimeout: 60_000,
    setupFiles: ['test/support/setup.ts'],
    // Most tests wait on processes, so even two cores have room for two files.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['{test,examples}/**/*.test.ts'],
          exclude: ELSEWHERE,
        },
      },
      {
        extends: true,
        // These are in `unit` too. Here they share their modules, which are slow to load.
        test: { name: 'quick', include: quick, exclude: ELSEWHERE, isolate: false },
      },
      {
        extends: true,
        test: { name: 'data', include: ['test/data/**/*.test.ts'], testTimeout: 180_000 },
      },
      {
        extends: true,
        test: {
          name: 'services',
          include: ['test/services/**/*.test.ts'],
          // Slurm's tests mostly wait for its timers.
          maxWorkers: 3,
          sequence: { groupOrder: 1 },
          testTimeout: 300_000,
          hookTimeout: 120_000,
        },
      },
      {
        extends: true,
        test: {
          name: 'package',
          include: ['test/package/**/*.test.ts'],
          testTimeout: 600_000,
          hookTimeout: 1_200_000,
        },
      },
    ],
  },
});

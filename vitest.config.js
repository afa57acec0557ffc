import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path) => fileURLToPath(new URL(path, import.meta.url));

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
          exclude: ['test/{data,services,package}/**'],
        },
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
          hookTimeout: 600_000,
        },
      },
    ],
  },
});

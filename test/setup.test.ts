import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';

test('a process that a test starts gets a Slurm config that names no controller', () => {
  const config = execFileSync('sh', ['-c', 'grep -v "^#" "$SLURM_CONF"'], { encoding: 'utf8' });
  expect(config).toBe('ClusterName=none\n');
});

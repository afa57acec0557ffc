import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { nodes } from '../support/hosts.ts';
import spack from '../support/spack-subsystem.json';

test('match says where each request would go, or why not, and runs nothing', async () => {
  const { allot, dir } = folderWith({
    'c.yaml': nodes(2, 4, '8 GB'),
    'j.yaml': `
tasks:
  - { name: small, command: touch ran, resources: { cpus: 2, memory: 1 GB } }
  - { name: wide, command: touch ran, resources: { cpus: 5 } }
groups:
  - { name: g, resources: { type: node, count: 2 }, tasks: [{ name: inner, command: touch ran, replicas: 9 }] }
`,
  });
  const { code, stdout } = await allot(
    'match',
    'j.yaml',
    '--cluster',
    'c.yaml',
    '--plugin',
    'trace-file',
  );
  expect([
    code,
    ['ran', 'trace.txt', 'allot-runs'].filter((name) => existsSync(join(dir, name))),
  ]).toEqual([1, []]);
  expect(stdout).toBe(`small: fits on node0
  /cluster0/node0: core[0-1], memory0 (1 GB)
wide: impossible
  "wide" asks for 1 node with 5 cores, which can never fit. Of 2 nodes: 2 have under 5 cores free (most: 4).
g: fits on node[0-1]
  /cluster0: node[0-1]
  inner: fits on node[0-1]
    /cluster0: node[0-1]
`);
});

test('a request that only a drain holds up is busy', async () => {
  const vertex = (type, containment, status) => ({
    metadata: { type, status, paths: { containment } },
  });
  const graph = { nodes: [vertex('node', '/n', 1), vertex('core', '/n/core0')] };
  const { allot } = folderWith({ 'c.json': { graph }, 'j.yaml': 'tasks: [{ command: x }]' });
  expect(await allot('match', 'j.yaml', '--cluster', 'c.json', '--json')).toMatchObject({
    code: 1,
    json: { fits: false, tasks: [{ verdict: 'busy', reasons: ['Of 1 node: 1 is drained'] }] },
  });
});

test.each([
  ['openssl', 0, ''],
  [
    'lammps',
    1,
    'error: j.yaml: lammps is not satisfied: spack has nothing with type = package and name = lammps\n',
  ],
  ['lammps|openssl', 0, ''],
  ['module', 0, 'warning: subsystem "modules" has no file'],
])('a task that requires %s exits %d', async (requires, code, said) => {
  const term = (name, value) => [
    { name, field: 'type', match: 'package', attribute: 'name', value },
  ];
  const all = {
    openssl: term('spack', 'openssl'),
    lammps: term('spack', 'lammps'),
    module: term('modules', 'gcc'),
  };
  const jobspec = {
    requires: Object.fromEntries(requires.split('|').map((name) => [name, all[name]])),
    tasks: [{ command: 'touch ran', requires }],
  };
  const { allot, dir } = folderWith({
    'j.yaml': jobspec,
    '.compspec/subsystems/any/name.json': spack,
  });
  expect(await allot('run', 'j.yaml')).toMatchObject({
    code,
    stderr: expect.stringContaining(said),
  });
  expect(existsSync(join(dir, 'ran'))).toBe(code === 0);
});

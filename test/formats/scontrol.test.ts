import { expect, test } from 'vitest';
import { loadCluster } from '../../src/load/files.ts';
import { GB, MB } from '../../src/model/units.ts';
import { folderWith } from '../support/cli.ts';

const clusterOf = (text) => loadCluster(`${folderWith({ 'nodes.txt': text }).dir}/nodes.txt`);

const NODES = `NodeName=big Arch=x86_64 CoresPerSocket=4
   CPUAlloc=8 CPUEfctv=14 CPUTot=16 CPULoad=3.80
   AvailableFeatures=fast,ib
   Gres=gpu:a100:2(S:0,1),gpu:t4:1,shard:8
   OS=Linux 6.1.0 #1 SMP
   RealMemory=66560 AllocMem=9 MemSpecLimit=1024
   State=MIXED+DRAIN TmpDisk=0 Weight=10
   Partitions=main,gpu
   CfgTRES=cpu=16,mem=65G
   Reason=swap to RealMemory=1 [root@2026-01-01T00:00:00]

NodeName=small CoresPerSocket=4
   CPUAlloc=0 CPUTot=4
   Gres=(null)
   RealMemory=4096
   State=IDLE TmpDisk=0 Weight=1
   Partitions=main
   CfgTRES=cpu=4,mem=4G

NodeName=login CPUTot=64 RealMemory=4096 CfgTRES=cpu=64,mem=4G
`;

const capacityOf = (cluster) =>
  Object.fromEntries(cluster.usage().resources.map(({ type, capacity }) => [type, capacity]));

test.each([
  ['as it is', NODES],
  ['on one line each', NODES.replace(/\n +/g, ' ')],
  ['from Windows', `\uFEFF${NODES.replaceAll('\n', '\r\n')}`],
  ['under its command', `$ scontrol show node\n${NODES}`],
  ['beside partitions', `${NODES}PartitionName=main\n   Nodes=big TotalCPUs=9\n`],
])('the output of scontrol, %s, gives what jobs may have of each node', (_, text) => {
  const cluster = clusterOf(text);
  expect(cluster.nodes().map(({ name }) => name)).toEqual(['small', 'big']);
  expect(capacityOf(cluster)).toEqual({ core: 18, memory: 68 * GB, gpu: 3 });
  const where = (requires, leaf = { type: 'core' }) =>
    cluster.allocate({ type: 'node', requires, with: leaf })?.nodes;
  expect(where([])).toEqual(['small']);
  expect(where([{ field: 'queue', match: 'gpu' }])).toEqual(['big']);
  expect(where([{ field: 'feature', match: 'ib' }])).toEqual(['big']);
  const t4 = { type: 'gpu', requires: [{ field: 'model', match: 't4' }] };
  expect([where([], t4), where([], t4)]).toEqual([['big'], undefined]);
});

test('a typed line adds a list of nodes, and memory that no node states is not booked', () => {
  const more = clusterOf(`${NODES}NodeName=new[1-3] CPUTot=2 RealMemory=1 Partitions=main`);
  expect(capacityOf(more)).toMatchObject({ core: 24, memory: 68 * GB + 3 * MB });
  expect(capacityOf(clusterOf('NodeName=a CPUTot=2 RealMemory=1'))).toEqual({ core: 2 });
});

test.each([
  ['CPUs=40', 40],
  ['CPUTot=40 CoreSpecCount=2 ThreadsPerCore=2', 36],
  ['CPUTot=40 CPUEfctv=36 CoreSpecCount=2 ThreadsPerCore=2', 36],
])('a node with %s has %d cpus for jobs', (cpus, core) => {
  expect(capacityOf(clusterOf(`NodeName=a ${cpus} RealMemory=1`))).toEqual({ core });
});

test.each([
  ['NodeName=new RealMemory=9 Partitions=main', /:21: the node new has no CPUTot/],
  ['NodeName=new CPUTot=2 RealMemory=64G Partitions=main', /:21: .*RealMemory=64G.*no unit/],
  ['NodeName=new CPUTot=2 RealMemory=9', /:21: the node new has no partition/],
  ['NodeName=small CPUTot=2 RealMemory=9 Partitions=main', /:21: the node small is given twice/],
  ['NodeName=new[1- CPUTot=2 RealMemory=9 Partitions=main', /:21: .*not a host list/],
])('%s is refused, with its line', (line, message) => {
  expect(() => clusterOf(NODES + line)).toThrow(message);
});

test('partitions alone are refused, with the command to run', () => {
  expect(() => clusterOf('PartitionName=main\n   Nodes=n1')).toThrow('"scontrol show node"');
});
